#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "dcp/error.h"
#include "fuzz/targets.h"

namespace dcp::fuzz {
namespace {

std::string mutated(std::string input, std::mt19937& random) {
  static const std::vector<std::string> kAwkward = {"0",  "-1", "99999999999", "9223372036854775807", "1e999",
                                                    "\"", "\\", "null",        "\xFF\xFF\xFF\x7F",    "\x80"};
  const std::size_t at = random() % input.size();
  const std::size_t digits = std::min(input.find_first_of("0123456789", at), input.size());
  const std::string& awkward = kAwkward[random() % kAwkward.size()];
  // clang-format off
  switch (random() % 7) {
    case 0: return input.replace(at, 1, 1, static_cast<char>(random()));
    case 1: return input.replace(at, 1, 1, input[random() % input.size()]);
    case 2: return input.replace(at, awkward.size(), awkward);
    case 3: return input.erase(at, 1 << random() % 10);
    case 4: return input.insert(at, input.substr(random() % input.size(), random() % 20));
    default: return input.replace(digits, input.find_first_not_of("0123456789", digits) - digits, awkward);
  }
  // clang-format on
}

class Parser : public ::testing::TestWithParam<std::size_t> {};

void run_or_refuse(const Target& target, const std::string& input) {
  try {
    target.run(input);
  } catch (const Error& refusal) {
    EXPECT_STRNE(refusal.what(), "");
  } catch (const std::exception& fault) {
    ADD_FAILURE() << fault.what() << ", for " << ::testing::PrintToString(input.substr(0, 2000));
  }
}

TEST_P(Parser, TakesOrRefusesDamagedInput) {
  const Target target = all_targets()[GetParam()].make();
  for (const std::string& example : target.examples) EXPECT_NO_THROW(target.run(example)) << example;
  run_or_refuse(target, "");
  std::mt19937 random(1);
  for (std::size_t round = 0; round < 150; ++round)
    run_or_refuse(target, mutated(target.examples[round % target.examples.size()], random));

  const std::string too_deep_for_a_stack = std::string(50'000, '[') + std::string(50'000, ']');
  for (std::string example : target.examples) {
    if (const std::size_t last = example.rfind('}'); last != std::string::npos)
      run_or_refuse(target, example.insert(last, ",\"more\":" + too_deep_for_a_stack));
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Parser, ::testing::Range<std::size_t>(0, all_targets().size()),
                         [](const auto& test) { return all_targets()[test.param].name; });

}  // namespace
}  // namespace dcp::fuzz
