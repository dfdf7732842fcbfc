// Reads runs of a dataset's tokens at the width of a batch's compact tokens.
#pragma once

#include <algorithm>
#include <cstdint>
#include <format>
#include <span>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "files/set_files.h"

namespace dcp::batch {

struct Extent {
  std::uint64_t offset_bytes = 0;
  std::int64_t tokens = 0;
};

// Tokens of a source that a rank gets in a batch, as inputs or as labels.
struct HeldExtent {
  std::int64_t source = 0;
  int dp_cp_rank = 0;
  Extent extent;
};

// Where a document starts in the .bin file. For the number of documents, it is where the last one ends.
inline std::uint64_t document_start_bytes(const OpenDataset& dataset, std::int64_t document) {
  const IdxLayout& layout = dataset.layout;
  const std::uint64_t bounds_at = layout.offsets_at() + layout.sequences * sizeof(std::int64_t);
  const auto sequence = dataset.idx.at<std::uint64_t>(bounds_at + document * sizeof(std::int64_t));
  return sequence < layout.sequences
             ? dataset.idx.at<std::uint64_t>(layout.offsets_at() + sequence * sizeof(std::int64_t))
             : layout.bin_bytes;
}

// Token is std::int32_t, or std::uint16_t if all the data is.
template <typename Token>
void read_tokens(const OpenDataset& dataset, std::uint64_t offset_bytes, std::span<Token> out) {
  if (is_dtype<Token>(dataset.layout.dtype))
    return dataset.bin.read(offset_bytes, std::as_writable_bytes(out));
  visit_dtype(dataset.layout.dtype, [&]<typename Stored>(Stored) {
    if constexpr (std::is_integral_v<Stored>) {
      std::vector<Stored> stored(out.size());
      dataset.bin.read(offset_bytes, std::as_writable_bytes(std::span(stored)));
      if (!std::ranges::all_of(stored, [](Stored id) { return std::in_range<Token>(id); })) {
        throw Error(std::format("{}.bin: an id after byte {} does not fit in 32 bits", *dataset.prefix,
                                offset_bytes));
      }
      std::ranges::copy(stored, out.begin());
    }
  });
}

}  // namespace dcp::batch
