// Every kind of batch is a table of segments over compact tokens, and one rule that expands them. The rule is
// plain enough for a GPU kernel to share.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define DCP_HOST_DEVICE __host__ __device__
#else
#define DCP_HOST_DEVICE
#endif

namespace dcp::batch {

// A run of a batch's slots whose positions count up. Segments follow one another without gaps.
struct Segment {
  // In the compact tokens, which hold one more than `length` for the last label.
  std::int64_t first_token = 0;
  std::int32_t length = 0;
  std::int32_t padding = 0;  // Further slots, with no token and no loss.
  std::int32_t first_position = 0;
};

// Set in a compact SFT token that carries no loss as a label.
inline constexpr std::int32_t kNoLossFlag = 1 << 30;

// Ids are -1 where their rule is off.
struct MaskRule {
  std::int32_t pad_id = -1;         // Becomes 0, and carries no loss as a label.
  std::int32_t masked_eod_id = -1;  // Carries no loss as an input.
  std::int32_t flag_bits = 0;       // kNoLossFlag where the tokens have it.
};

struct Slot {
  std::int64_t token;
  std::int64_t label;
  std::int64_t position;
  float loss_mask;
};

// Slot `i` of a segment, where i < length + padding.
template <typename Token>
DCP_HOST_DEVICE inline Slot expand_slot(const Token* compact, const Segment& segment, std::int32_t i,
                                        MaskRule rule) {
  const std::int64_t position = segment.first_position + i;
  if (i >= segment.length) return {0, 0, position, 0.0F};
  const std::int32_t token = compact[segment.first_token + i] & ~rule.flag_bits;
  const std::int32_t flagged = compact[segment.first_token + i + 1];
  const std::int32_t label = flagged & ~rule.flag_bits;
  const bool masked = (label == rule.pad_id) | (token == rule.masked_eod_id) | (label != flagged);
  return {token == rule.pad_id ? 0 : token, label == rule.pad_id ? 0 : label, position, masked ? 0.0F : 1.0F};
}

}  // namespace dcp::batch
