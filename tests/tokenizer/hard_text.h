// Seeded random text that is hard to split and to merge, and a way to run a test on every vector target.
#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "dcp/tokenizer.h"

namespace dcp::test {

// Each text draws on a few fragments only, so that runs and rare neighbours are common.
inline std::string hard_text(std::mt19937& random, std::size_t max_fragments) {
  // clang-format off
  static const std::vector<std::string> kFragments = {
      " ", " ", " ", "    ", "\n", "\n", "\r\n", "\t", " \n", "\u0085", "\u00a0", "\u3000", "\u200b", "\u2581",
      "'", "'s", "'S", "'re", "'rE", "'ll", "'\u017f", "'l", "a", "b", "ab", "The", "THE", "\u01c5", "\u02b0",
      "0", "12", "6789012", "\u0663", "\uff11", "\U0001d7d8", ".", "!?", "/", "<", "<x>", "$", "\x01", "\x7f",
      "\u0301", "\u0323", "\u0338", "\u3099", "=", "é", "привет", "Мир", "हिन्दी", "中文", "カ", "・", "。", "\u3040",
      "\u1100", "\u1161", "\U0001f600", "\U00020000", "\U0010ffff", "\u2e80", "\u3007", "\U00016ff0"};
  // clang-format on
  std::vector<std::string> chosen;
  std::ranges::sample(kFragments, std::back_inserter(chosen), 1 << random() % 6, random);
  std::string text;
  for (auto count = 1 + random() % max_fragments; count > 0; --count)
    text += chosen[random() % chosen.size()];
  return text;
}

// A copy with exactly the promised padding, and misleading bytes in it.
class Padded {
 public:
  explicit Padded(std::string_view text) : bytes_(text.size() + kTextPadding) {
    constexpr std::string_view kNoise = "s\xE4\xB8 \n1'";
    for (std::size_t i = 0; i < bytes_.size(); ++i)
      bytes_[i] = i < text.size() ? text[i] : kNoise[i % kNoise.size()];
  }
  std::string_view text() const { return {bytes_.data(), bytes_.size() - kTextPadding}; }

 private:
  std::vector<char> bytes_;
};

template <typename Test>
void on_every_vector_target(Test test) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace dcp::test
