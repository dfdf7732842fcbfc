// Derives merges for the vocabularies that rank tokens and not pairs: tiktoken's and SentencePiece's.
#pragma once

#include <cstdint>
#include <vector>

#include "tokenizer/bpe/merge_table.h"
#include "tokenizer/models/vocabulary.h"

namespace dcp {

// Returns every way to make a token from two others, ordered by the token's id and then by the place of the
// cut. `ranks` is by id, with kNoRank for tokens that take no part.
std::vector<Merge> merges_from_ranks(const Vocabulary& vocabulary, const std::vector<std::int32_t>& ranks);

}  // namespace dcp
