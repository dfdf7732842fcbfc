// The general pre-tokenizers, for whatever the built-in patterns do not cover.
#pragma once

#include <memory>
#include <string>

#include "tokenizer/split/regex_syntax.h"
#include "tokenizer/steps/step.h"

namespace dcp {

// What becomes of a match.
enum class SplitBehavior { kIsolated, kRemoved, kMergedWithPrevious, kMergedWithNext, kContiguous };

std::unique_ptr<Step> split_by_regex(const RegexOutline& regex, SplitBehavior behavior, bool invert);
// Starts a piece at each occurrence of `delimiter`, which is not empty.
std::unique_ptr<Step> split_before(std::string delimiter);

}  // namespace dcp
