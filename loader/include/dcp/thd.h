// These functions pick one context-parallel rank's part of a whole pack, as TransformerEngine does. Each
// sequence is cut into 2 x cp_size equal parts, and the rank gets part cp_rank from the start and part
// cp_rank from the end. They work in host memory, and dcp/gpu.h has versions for a GPU. Wrong offsets or
// sizes throw UsageError.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <cstdint>
#include <span>

namespace dcp {

struct ThdSplit {
  // The padded offsets, from 0 to `total_tokens`. They may repeat, and are multiples of 2 x cp_size.
  std::span<const std::int32_t> cu_seqlens;
  std::int64_t total_tokens = 0;
  int cp_size = 1;
  int cp_rank = 0;
};

// `whole` has the shape outer x total_tokens x token_bytes. `part` must have room for 1 / cp_size of its
// bytes.
struct ThdTensor {
  const void* whole = nullptr;
  void* part = nullptr;
  std::int64_t token_bytes = 0;
  std::int64_t outer = 1;
};

// Writes total_tokens / cp_size indices.
void thd_partitioned_indices(const ThdSplit& split, std::int32_t* indices);
void thd_partition(const ThdSplit& split, std::span<const ThdTensor> tensors);

}  // namespace dcp
