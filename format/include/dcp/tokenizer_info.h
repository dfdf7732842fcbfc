// These plain values name a tokenizer and describe it. Manifests store them, so the loader does not have to
// load the tokenizer.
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
  std::string eod_token;  // A token to use as EOD instead of the tokenizer's EOS. Megatron has no such flag.

  // Whether any flag names a tokenizer.
  bool named() const { return !type.empty() || !model.empty() || !vocab_file.empty(); }
  bool operator==(const TokenizerOptions&) const = default;
};

struct TokenizerInfo {
  TokenizerOptions options;  // `type` is filled in even where the user left it out.
  // A hash of the files and settings that decide the ids. It does not depend on any path.
  std::string hash;
  // The folder that relative paths in `options` start from. It is empty if the options name no local file.
  std::string directory;
  std::int64_t vocab_size = 0;
  std::optional<std::int32_t> bos_id;
  std::optional<std::int32_t> eos_id;  // Stock Megatron uses this id as EOD.
  std::optional<std::int32_t> eod_id;  // `options.eod_token` if given, else the same as `eos_id`.
  std::optional<std::int32_t> pad_id;

  bool operator==(const TokenizerInfo&) const = default;
};

}  // namespace dcp
