// The list of merges, in either of the forms that Hugging Face stores.
#pragma once

#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/files/json_file.h"

namespace dcp {

std::vector<Merge> read_json_merges(simdjson::dom::array listed, const Vocabulary& vocabulary);
std::vector<Merge> read_merge_lines(std::string_view text, const Vocabulary& vocabulary);

}  // namespace dcp
