// Finds a text's most likely pieces under a unigram model, as sentencepiece 0.2.3 does. Thread-safe.
//
// The library cannot do this for dcp: its versions round differently, and so break ties differently (runs of
// dots are enough), which would make the ids depend on the host.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "dcp/tokenizer.h"
#include "tokenizer/models/token_trie.h"
#include "tokenizer/sentencepiece/normalizer.h"

namespace dcp {

class Unigram {
 public:
  // The library has already accepted `model`.
  explicit Unigram(const SentencePieceProto& model);

  std::unique_ptr<Encoder> make_encoder() const;

 private:
  class Search;

  SentencePieceNormalizer normalizer_;
  TokenTrie pieces_;
  std::vector<float> scores_;
  float unknown_score_ = 0;
  std::int32_t unknown_id_ = 0;
  bool byte_fallback_;
  std::array<std::int32_t, 256> byte_ids_{};
};

}  // namespace dcp
