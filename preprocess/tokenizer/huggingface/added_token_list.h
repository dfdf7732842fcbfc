// A tokenizer's added tokens: those of its own file, and then those of the settings beside it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tokenizer/huggingface/huggingface_settings.h"
#include "tokenizer/subword_tokenizer.h"

namespace dcp {

// Gives added tokens their ids as the reference does, which is by their order and not by the ids they list.
class AddedTokenList {
 public:
  // `vocabulary` must outlive this.
  explicit AddedTokenList(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  // A token that is there already keeps its id, and takes the new options.
  void add(DeclaredToken declared);
  void add_special(const std::vector<std::string>& texts);

  bool contains(const std::string& text) const { return ids_.contains(text); }
  // The tokens that are sought in normalized text are normalized themselves, by the steps of `chain` so far.
  std::vector<AddedToken> to_match(bool normalized, const ChainBuilder& chain) const;
  Vocabulary vocabulary() const;

 private:
  const Vocabulary& vocabulary_;
  std::map<std::string, std::int32_t> ids_;
  std::map<std::int32_t, DeclaredToken> by_id_;
};

}  // namespace dcp
