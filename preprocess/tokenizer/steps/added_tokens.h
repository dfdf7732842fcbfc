// Tokens that are found in the text as they are spelt, ahead of any splitting or merging.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "preprocess/tokenizer/steps/step.h"

namespace dcp {

struct AddedToken {
  std::string text;
  std::int32_t id = 0;
  bool single_word = false;  // Not where it touches a letter, digit or underscore.
  bool strip_left = false;   // Takes the whitespace before it.
  bool strip_right = false;
};

// The leftmost match wins, and the longest there.
std::unique_ptr<Step> find_added_tokens(std::vector<AddedToken> tokens);

}  // namespace dcp
