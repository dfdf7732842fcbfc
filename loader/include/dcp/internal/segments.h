// Every kind of batch is a table of segments over compact tokens, and one rule that expands them. The GPU's
// kernel shares this file, so it stays within C++20.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define DCP_HOST_DEVICE __host__ __device__
#else
#define DCP_HOST_DEVICE
#endif

namespace dcp::batch {

// Set in a compact token that carries no loss as a label.
inline constexpr std::int32_t kNoLossFlag = 1 << 30;
inline constexpr std::int32_t kIgnoredLabel = -100;

// Every encoding except kExplicit stores one more token than it has inputs, which is the last label.
enum class Encoding : std::int32_t {
  kUInt16,
  kInt32,
  kFlagged,          // 32 bits, with kNoLossFlag.
  kFlaggedIgnoring,  // The same, and a label with no loss is kIgnoredLabel.
  kExplicit,         // One ExplicitSlot for each input, for a user's sample that fits no other encoding.
};

struct ExplicitSlot {
  std::int32_t token;
  std::int32_t label;
  std::int32_t position;
  float loss_mask;
};

// A run of a batch's slots. A slot is the place of one token or of one unit of padding. Segments follow each
// other without gaps.
struct Segment {
  std::int64_t first_byte = 0;  // In the compact tokens.
  std::int32_t length = 0;
  std::int32_t padding = 0;  // Further slots, with no token and no loss.
  std::int32_t first_position = 0;
  Encoding encoding = Encoding::kUInt16;
};

// An id of -1 turns its rule off.
struct MaskRule {
  std::int32_t pad_id = -1;         // Becomes 0, and carries no loss as a label.
  std::int32_t masked_eod_id = -1;  // Carries no loss as an input.
};

struct Slot {
  std::int64_t token;
  std::int64_t label;
  std::int64_t position;
  float loss_mask;
};

// Slot `i` of a segment, where i < length + padding.
template <Encoding kEncoding>
DCP_HOST_DEVICE inline Slot expand_slot(const std::byte* compact, const Segment& segment, std::int32_t i,
                                        MaskRule rule) {
  const std::int64_t position = segment.first_position + i;
  if (i >= segment.length) return {0, 0, position, 0.0F};
  const std::byte* const first = compact + segment.first_byte;
  if constexpr (kEncoding == Encoding::kExplicit) {
    const ExplicitSlot slot = reinterpret_cast<const ExplicitSlot*>(first)[i];
    return {slot.token, slot.label, slot.position, slot.loss_mask};
  } else {
    using Token = std::conditional_t<kEncoding == Encoding::kUInt16, std::uint16_t, std::int32_t>;
    constexpr bool kIgnores = kEncoding == Encoding::kFlaggedIgnoring;
    constexpr std::int32_t kIdBits = kEncoding == Encoding::kFlagged || kIgnores ? ~kNoLossFlag : ~0;
    const std::int32_t token = reinterpret_cast<const Token*>(first)[i] & kIdBits;
    const std::int32_t flagged = reinterpret_cast<const Token*>(first)[i + 1];
    const std::int32_t label = flagged & kIdBits;
    const bool masked = (label == rule.pad_id) | (token == rule.masked_eod_id) | (label != flagged);
    const std::int32_t kept = label == rule.pad_id ? 0 : label;
    return {token == rule.pad_id ? 0 : token, kIgnores && masked ? kIgnoredLabel : kept, position,
            masked ? 0.0F : 1.0F};
  }
}

template <Encoding kEncoding>
struct Encoded {
  static constexpr Encoding kValue = kEncoding;
};

// Calls `use(Encoded<encoding>())`.
template <typename Use>
DCP_HOST_DEVICE inline auto visit_encoding(Encoding encoding, Use use) {
  switch (encoding) {
    case Encoding::kUInt16:
      return use(Encoded<Encoding::kUInt16>());
    case Encoding::kInt32:
      return use(Encoded<Encoding::kInt32>());
    case Encoding::kFlagged:
      return use(Encoded<Encoding::kFlagged>());
    case Encoding::kFlaggedIgnoring:
      return use(Encoded<Encoding::kFlaggedIgnoring>());
    default:
      return use(Encoded<Encoding::kExplicit>());
  }
}

}  // namespace dcp::batch
