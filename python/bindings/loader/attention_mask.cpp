#include "bindings/loader/attention_mask.h"

#include <algorithm>

namespace dcp::python {

AttentionMask::AttentionMask(std::span<const Slice> slices, std::int64_t length) : length_(length) {
  for (const Slice& slice : slices) {
    for (std::int32_t i = 0; i < slice.length; ++i) queries_.push_back(slice.first + i);
  }
}

std::unique_ptr<bool[]> AttentionMask::make(std::int64_t rows,
                                            std::span<const std::int64_t> position_ids) const {
  const std::size_t lines = rows * queries_.size();
  auto mask = std::make_unique_for_overwrite<bool[]>(lines * length_);
  for (std::size_t line = 0; line < lines; ++line) {
    bool* const keys = mask.get() + line * length_;
    const std::int64_t query = queries_[line % queries_.size()];
    const std::int64_t first =
        position_ids.empty() ? 0 : std::max<std::int64_t>(query - position_ids[line], 0);
    std::fill(keys, keys + first, true);
    std::fill(keys + first, keys + query + 1, false);
    std::fill(keys + query + 1, keys + length_, true);
  }
  return mask;
}

}  // namespace dcp::python
