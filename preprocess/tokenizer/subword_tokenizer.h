// The engine behind every tokenizer file: a chain of steps, the word cache and a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dcp/tokenizer.h"
#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/steps/chain_builder.h"

namespace dcp {

// What a file reader hands over, apart from the model.
struct TokenizerParts {
  ChainBuilder chain;
  Vocabulary added;  // Added tokens, as text. Some may be in the model's vocabulary too.
  // Special tokens that text never spells. Only a chat template can ask for them.
  std::vector<AddedToken> control_tokens;
  std::vector<std::int32_t> prefix_ids;
  std::vector<std::int32_t> suffix_ids;
  // Empty where there is none.
  std::string bos_token;
  std::string eos_token;
  std::string pad_token;
};

// A BPE model is built last, because it takes over some of the chain's steps.
struct BpeParts : TokenizerParts {
  BpeSpec spec;
};

std::unique_ptr<Tokenizer> make_tokenizer(TokenizerParts parts, std::unique_ptr<const Model> model,
                                          const TokenizerOptions& options);
std::unique_ptr<Tokenizer> make_tokenizer(BpeParts parts, const TokenizerOptions& options);

}  // namespace dcp
