// How the corpus commands print their results, as text or as JSON.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/json_text.h"
#include "dcp/manifest.h"

namespace dcp::tools {

Json describe_dataset(const std::string& prefix, DType dtype, const DatasetCounts& counts);
Json describe_tokenizer(const TokenizerInfo& tokenizer);

void print_row(std::string_view label, std::string_view value);
void print_counts(DType dtype, const DatasetCounts& counts);
void print_tokenizer(const TokenizerInfo& tokenizer);
void print_notes(const std::vector<std::string>& notes);

}  // namespace dcp::tools
