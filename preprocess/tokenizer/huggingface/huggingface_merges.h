// The list of merges, in either of the forms that Hugging Face stores.
#pragma once

#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/files/json_file.h"

namespace dcp {

std::vector<Merge> read_json_merges(simdjson::dom::array listed, const Vocabulary& vocabulary);
std::vector<Merge> read_merge_lines(std::string_view text, const Vocabulary& vocabulary);

// Returns the text of the list of merges, if a tokenizer.json seems to end with it. Otherwise the result is
// empty.
std::string_view find_final_merges(std::string_view text);
// Reads that text. An Error does not say where the fault is.
std::vector<Merge> read_merges_in_parts(std::string_view list, const Vocabulary& vocabulary);

}  // namespace dcp
