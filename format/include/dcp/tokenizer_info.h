// How a tokenizer is named and what is known about it, as plain values. Manifests store them, so the loader
// needs no tokenizer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dcp {

// The tokenizer flags as the user typed them, since Megatron hashes that text into its cache names.
// An empty string is a flag that was not given.
struct TokenizerOptions {
  std::string type;  // --tokenizer-type
  std::string model;
  std::string vocab_file;
  std::string merge_file;
  std::optional<std::int64_t> vocab_size;
  std::vector<std::string> special_tokens;
  bool hf_use_fast = true;
  bool hf_include_special_tokens = true;
  bool trust_remote_code = false;
  bool sentencepiece_ignore_extra_whitespaces = true;
  bool sentencepiece_legacy = false;
  std::string tiktoken_pattern;
  std::int64_t tiktoken_num_special_tokens = 1000;
  std::optional<std::int64_t> null_eod_id;
  std::int64_t null_pad_id = -1;
  std::string eod_token;  // dcp's own: a token to use as EOD in place of the tokenizer's EOS.

  // Whether any flag names a tokenizer.
  bool named() const { return !type.empty() || !model.empty() || !vocab_file.empty(); }
  bool operator==(const TokenizerOptions&) const = default;
};

struct TokenizerInfo {
  TokenizerOptions options;  // `type` is filled in even where the user left it out.
  std::string hash;          // Of the files and settings that define the ids; independent of any path.
  // The folder that relative paths in `options` start from. Empty where they name a hub model, or nothing.
  std::string directory;
  std::int64_t vocab_size = 0;
  std::optional<std::int32_t> bos_id;
  std::optional<std::int32_t> eos_id;  // What stock Megatron takes as EOD.
  std::optional<std::int32_t> eod_id;  // `options.eod_token` if given, else the same as `eos_id`.
  std::optional<std::int32_t> pad_id;

  bool operator==(const TokenizerInfo&) const = default;
};

}  // namespace dcp
