#include "loader/batch/expand.h"

// The compiler vectorizes the shared rule; Highway compiles it for each instruction set and picks one.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "loader/batch/expand.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::batch::HWY_NAMESPACE {

template <typename Token>
HWY_NOINLINE void expand_segment(const Token* HWY_RESTRICT compact, const Segment segment,
                                 const MaskRule rule, std::int64_t* HWY_RESTRICT tokens,
                                 std::int64_t* HWY_RESTRICT labels, std::int64_t* HWY_RESTRICT positions,
                                 float* HWY_RESTRICT loss_mask) {
  const auto store = [&](std::int32_t i, const Slot& slot) {
    tokens[i] = slot.token;
    labels[i] = slot.label;
    positions[i] = slot.position;
    loss_mask[i] = slot.loss_mask;
  };
  // Apart, each loop knows which side of the rule it is on.
  std::int32_t i = 0;
  for (; i < segment.length; ++i) store(i, expand_slot(compact, segment, i, rule));
  for (; i < segment.length + segment.padding; ++i) store(i, expand_slot(compact, segment, i, rule));
}

template <typename Token>
void expand_all(const Token* compact, std::span<const Segment> segments, MaskRule rule, const Batch& batch) {
  std::size_t at = 0;
  for (const Segment& segment : segments) {
    expand_segment(compact, segment, rule, batch.tokens.data() + at, batch.labels.data() + at,
                   batch.position_ids.data() + at, batch.loss_mask.data() + at);
    at += segment.length + segment.padding;
  }
}

void expand_16(const std::uint16_t* compact, std::span<const Segment> segments, MaskRule rule,
               const Batch& batch) {
  expand_all(compact, segments, rule, batch);
}

void expand_32(const std::int32_t* compact, std::span<const Segment> segments, MaskRule rule,
               const Batch& batch) {
  expand_all(compact, segments, rule, batch);
}

}  // namespace dcp::batch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp::batch {

HWY_EXPORT(expand_16);
HWY_EXPORT(expand_32);

void expand(const std::uint16_t* compact, std::span<const Segment> segments, MaskRule rule,
            const Batch& batch) {
  HWY_DYNAMIC_DISPATCH(expand_16)(compact, segments, rule, batch);
}

void expand(const std::int32_t* compact, std::span<const Segment> segments, MaskRule rule,
            const Batch& batch) {
  HWY_DYNAMIC_DISPATCH(expand_32)(compact, segments, rule, batch);
}

}  // namespace dcp::batch
#endif
