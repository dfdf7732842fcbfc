// BERT's WordPiece model, as `tokenizers` runs it: it takes the longest token at each place in a word.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tokenizer/models/model.h"

namespace dcp {

struct WordPieceSpec {
  Vocabulary vocabulary;
  std::string unknown_token = "[UNK]";  // Stands for a whole word if any part of the word has no token.
  std::string subword_prefix = "##";
  std::uint64_t max_word_chars = 100;  // A longer word is unknown.
};

std::unique_ptr<Model> make_wordpiece_model(WordPieceSpec spec);

}  // namespace dcp
