// A batch before it is expanded: all that has to cross PCIe or the network.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "dcp/batch.h"
#include "dcp/grid.h"
#include "dcp/internal/segments.h"

namespace dcp::batch {

struct Fields {
  bool inputs = true;    // tokens and position_ids
  bool targets = true;   // labels and loss_mask
  bool padding = false;  // padding_mask

  bool need_tokens() const { return inputs || targets; }
};

struct CompactBatch {
  Batch batch;  // Every member is set except the spans.
  Fields fields;
  MaskRule rule;
  std::vector<Segment> segments;  // The segments cover the batch exactly.
  std::unique_ptr<std::byte[]> tokens;
  std::size_t token_bytes = 0;

  // Makes room for up to `count` tokens. Afterwards, set `token_bytes` to the size that was filled.
  template <typename Token>
  Token* reserve(std::size_t count) {
    tokens = std::make_unique_for_overwrite<std::byte[]>(fields.need_tokens() ? count * sizeof(Token) : 0);
    return reinterpret_cast<Token*>(tokens.get());
  }
};

inline void number_batches(std::span<CompactBatch> batches, std::int64_t step) {
  for (std::int64_t microbatch = 0; CompactBatch& compact : batches) {
    compact.batch.step = step;
    compact.batch.microbatch = microbatch++;
    compact.batch.microbatches = std::ssize(batches);
  }
}

// The segment for a slice of a sample that has `sample_length` inputs, and padding after them.
inline Segment segment_of(Slice slice, std::int64_t sample_length) {
  const auto length =
      static_cast<std::int32_t>(std::clamp<std::int64_t>(sample_length - slice.first, 0, slice.length));
  return {.length = length, .padding = slice.length - length, .first_position = slice.first};
}

}  // namespace dcp::batch
