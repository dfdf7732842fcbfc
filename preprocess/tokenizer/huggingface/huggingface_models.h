// Reads the "model" part of a tokenizer.json.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/files/json_file.h"

namespace dcp {

// Returns "BPE", "Unigram", "WordPiece" or another of the reference's names, also for old files that name
// none.
std::string_view model_type_of(Json model);

// Reads an object from tokens to their ids.
Vocabulary read_vocabulary(Json tokens);
// Reads all but the merges.
BpeSpec read_bpe_model(Json model);
// Reads any model but BPE, or refuses it by name. `model` is part of the file at `json_path`.
std::unique_ptr<Model> read_other_model(Json model, const std::string& json_path);

}  // namespace dcp
