// How the corpus commands print their results as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dcp/manifest.h"

namespace dcp::tools {

void print_row(std::string_view label, std::string_view value);
void print_counts(DType dtype, const DatasetCounts& counts);
void print_tokenizer(const TokenizerInfo& tokenizer);
void print_notes(const std::vector<std::string>& notes);

}  // namespace dcp::tools
