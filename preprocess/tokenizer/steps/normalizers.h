// Normalizers are the steps that turn one piece into one other.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/steps/step.h"
#include "tokenizer/unicode/normalizer.h"

namespace dcp {

struct Prefix {
  std::string text;
  std::vector<std::string> unless_starts_with = {};
  bool text_start_only = false;
};

std::unique_ptr<Step> prepend(Prefix prefix);
// The pattern may not be empty.
std::unique_ptr<Step> replace(std::string pattern, std::string content);
std::unique_ptr<Step> replace_matches(std::string_view regex, std::string content);
// Removes whitespace from the ends of a piece.
std::unique_ptr<Step> strip(bool left, bool right);
std::unique_ptr<Step> normalize_unicode(unicode::Normalizer::Form form);
// Spells each byte in GPT-2's alphabet.
std::unique_ptr<Step> byte_level();

}  // namespace dcp
