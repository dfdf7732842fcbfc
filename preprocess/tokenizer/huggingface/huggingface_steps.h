// The parts of a tokenizer.json that surround its model.
#pragma once

#include "tokenizer/files/json_file.h"
#include "tokenizer/steps/char_normalizers.h"
#include "tokenizer/subword_tokenizer.h"

namespace dcp {

void add_bert_normalizer(const BertNormalizerOptions& options, ChainBuilder& chain);

// `version` is that of the file's layout.
void read_normalizer(Json normalizer, std::string_view version, ChainBuilder& chain);
void read_piece_normalizer(Json normalizer, std::optional<Json> pre_tokenizer, ChainBuilder& chain);
void read_pre_tokenizer(Json pre_tokenizer, std::string_view version, ChainBuilder& chain);
void read_post_processor(Json processor, TokenizerParts& parts);

}  // namespace dcp
