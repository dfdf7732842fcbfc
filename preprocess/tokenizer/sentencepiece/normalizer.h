// SentencePiece's normalizer: the model's own character map, then its rules for spaces. Thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/sentencepiece/charsmap.h"
#include "tokenizer/sentencepiece/model_proto.h"
#include "tokenizer/split/trie.h"
#include "tokenizer/steps/step.h"

namespace dcp {

class SentencePieceNormalizer final : public Step {
 public:
  // Spaces come out as `space`.
  SentencePieceNormalizer(const SentencePieceProto& model, std::string_view space);

  void normalize(std::string_view text, std::string& out) const;
  void run(Piece piece, Next& next) const override;

 private:
  // Removes the next unit from `text`, and returns what it maps to.
  std::string_view take_mapped(std::string_view& text) const;

  std::string space_;
  bool squeezes_spaces_;
  bool adds_prefix_;
  bool adds_suffix_;
  Trie user_defined_;  // These are never mapped.
  PrecompiledCharsMap map_;
};

}  // namespace dcp
