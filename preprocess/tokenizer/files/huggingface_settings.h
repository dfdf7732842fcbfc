// What the files beside a tokenizer.json say about its special tokens.
#pragma once

#include <string>
#include <vector>

namespace dcp {

struct SpecialTokens {
  // As Megatron takes them, so CLS stands in for a missing BOS and SEP for a missing EOS. Empty for none.
  std::string bos;
  std::string eos;
  std::string pad;
  // All that the settings name, in the order in which AutoTokenizer adds those that the vocabulary lacks.
  std::vector<std::string> all;
  // Set if the settings leave EOS or pad to a Python class whose defaults dcp does not know.
  std::string unknown_class;
};

// Empty unless the file is named tokenizer.json: one under another name may share its folder with other
// tokenizers' settings.
SpecialTokens read_special_tokens(const std::string& json_path);

}  // namespace dcp
