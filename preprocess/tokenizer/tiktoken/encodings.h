// A tiktoken rank file holds neither its split pattern nor its special tokens: the model's Python code does.
// This is what that code says for the published files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tokenizer/huggingface/huggingface_settings.h"
#include "tokenizer/models/vocabulary.h"

namespace dcp {

struct TiktokenEncoding {
  std::string_view pattern;  // The name of a built-in pattern.
  std::map<std::int64_t, std::string> special_tokens;
  // These are empty where there is none.
  std::string bos_token;
  std::string eos_token;
};

// Recognizes a published file by its exact tokens, and Kimi's by the class that its settings name.
std::optional<TiktokenEncoding> find_encoding(const Vocabulary& ranks, const SpecialTokens& settings);

}  // namespace dcp
