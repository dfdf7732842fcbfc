// What the files beside a tokenizer.json say about its special tokens.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "dcp/tokenizer.h"

namespace dcp {

struct DeclaredToken {
  AddedToken token;
  bool normalized = false;  // It is sought in the text after normalization.
};

struct SpecialTokens {
  // As Megatron takes them, so CLS stands in for a missing BOS and SEP for a missing EOS. Empty for none.
  std::string bos;
  std::string eos;
  std::string pad;
  // AutoTokenizer adds the listed tokens in the order of the ids given for them, and then the named ones.
  std::map<std::int64_t, DeclaredToken> listed;
  std::vector<DeclaredToken> named;
  // There is no added_tokens_decoder, so special_tokens_map.json and added_tokens.json count.
  bool has_older_layout = true;
  // Set if the settings leave EOS or pad to a Python class whose defaults dcp does not know.
  std::string unknown_class;
  // The tokenizer's Python class, and the module that defines it if that comes with the model.
  std::string class_name;
  std::string remote_module;
};

// Empty unless the file is named tokenizer.json: one under another name may share its folder with other
// tokenizers' settings.
SpecialTokens read_special_tokens(const std::string& json_path);
SpecialTokens read_special_tokens_in(const std::string& folder);

}  // namespace dcp
