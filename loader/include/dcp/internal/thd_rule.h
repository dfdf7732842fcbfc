// TransformerEngine's THD partition, token by token. The GPU's kernel shares this file, so it stays within
// C++20.
#pragma once

#include <cstdint>

#include "dcp/internal/segments.h"

namespace dcp {
struct ThdSplit;
}

namespace dcp::parallel {

struct ThdRule {
  const std::int32_t* cu_seqlens;
  std::int32_t sequences;
  std::int32_t total_tokens;
  std::int32_t cp_size;
  std::int32_t cp_rank;

  DCP_HOST_DEVICE std::int32_t rank_tokens() const { return total_tokens / cp_size; }

  // Whether offset `i`, from 0 to `sequences`, is as the rule needs it.
  DCP_HOST_DEVICE bool accepts(std::int32_t i) const {
    const std::int32_t offset = cu_seqlens[i];
    return (i == 0 ? offset == 0 : offset >= cu_seqlens[i - 1]) &&
           (i < sequences || offset == total_tokens) && (cp_size == 1 || offset % (2 * cp_size) == 0);
  }

  // Where this rank's token comes from.
  DCP_HOST_DEVICE std::int32_t source_of(std::int32_t token) const {
    if (cp_size == 1) return token;
    // Finds the last sequence that starts at or before this token, which skips empty sequences.
    std::int32_t low = 0;
    for (std::int32_t high = sequences; high - low > 1;) {
      const std::int32_t middle = low + (high - low) / 2;
      (cu_seqlens[middle] <= token * cp_size ? low : high) = middle;
    }
    const std::int32_t start = cu_seqlens[low];
    const std::int32_t part = (cu_seqlens[low + 1] - start) / (2 * cp_size);
    const std::int32_t within = token - start / cp_size;
    return start + within + part * (within < part ? cp_rank : 2 * cp_size - 2 - cp_rank);
  }
};

// Checks the sizes and ranks in `split`. It does not read the offsets.
ThdRule rule_of(const ThdSplit& split);

}  // namespace dcp::parallel
