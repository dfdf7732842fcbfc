#pragma once

#include <cstdint>
#include <span>

#include "tokenizer/bpe/merge_table.h"

namespace dcp {

// Merges one word of any length in place, and returns how many ids are left. Takes n log n time, and five
// more bytes for each symbol.
std::size_t merge_long_word(const MergeTable& table, std::span<std::int32_t> ids);

}  // namespace dcp
