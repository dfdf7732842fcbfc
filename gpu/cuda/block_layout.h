// Lays out a step's block of device memory: first all that is copied from the host, then the batches.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cuda/work.h"
#include "dcp/internal/compact_batch.h"

namespace dcp::gpu {

class BlockLayout {
 public:
  // `batches` and `outgoing` must outlive the layout.
  BlockLayout(std::span<batch::CompactBatch> batches, std::span<const std::byte> outgoing);

  std::size_t copied_bytes() const { return copied_bytes_; }
  std::size_t bytes() const { return bytes_; }
  std::size_t outgoing_at() const { return outgoing_at_; }

  // Writes the part of `block` that comes from the host to `staged`, and points the batches' spans into
  // `block`. That part starts with a BatchTask for each batch. The tasks read their tokens from `incoming` if
  // it is given, and otherwise from the batches' own tokens.
  void fill(std::byte* staged, std::byte* block, const std::byte* incoming) const;

 private:
  struct Offsets {
    std::size_t segments, stripe_segments, compact, cu_seqlens, cu_seqlens_padded;
    std::size_t tokens, position_ids, labels, loss_mask, padding_mask;
  };

  std::size_t reserve(std::size_t bytes);

  std::span<batch::CompactBatch> batches_;
  std::span<const std::byte> outgoing_;
  std::vector<Offsets> offsets_;
  std::size_t outgoing_at_ = 0;
  std::size_t copied_bytes_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace dcp::gpu
