// The fast engine behind every kind of BPE file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dcp/tokenizer.h"
#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/steps/chain_builder.h"

namespace dcp {

// What a file reader hands over.
struct BpeRecipe {
  BpeSpec spec;
  ChainBuilder chain;
  Vocabulary added;  // Added tokens, as text. Some may be in the model's vocabulary too.
  std::vector<std::int32_t> prefix_ids;
  std::vector<std::int32_t> suffix_ids;
  // Empty where there is none.
  std::string bos_token;
  std::string eos_token;
  std::string pad_token;
};

std::unique_ptr<Tokenizer> make_bpe_tokenizer(BpeRecipe recipe, const TokenizerOptions& options);

}  // namespace dcp
