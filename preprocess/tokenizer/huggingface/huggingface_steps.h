// The parts of a tokenizer.json that surround its model.
#pragma once

#include "tokenizer/bpe_tokenizer.h"
#include "tokenizer/files/json_file.h"

namespace dcp {

// `version` is that of the file's layout.
void read_normalizer(Json normalizer, std::string_view version, ChainBuilder& chain);
void read_piece_normalizer(Json normalizer, ChainBuilder& chain);
void read_pre_tokenizer(Json pre_tokenizer, ChainBuilder& chain);
void read_post_processor(Json processor, BpeRecipe& recipe);

}  // namespace dcp
