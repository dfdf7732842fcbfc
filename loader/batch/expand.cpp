#include "batch/expand.h"

// The compiler vectorizes the shared rule; Highway compiles it for each instruction set and picks one.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "batch/expand.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::batch::HWY_NAMESPACE {

template <Encoding kEncoding>
HWY_NOINLINE void expand_segment(const std::byte* HWY_RESTRICT compact, const Segment segment,
                                 const MaskRule rule, std::int64_t* HWY_RESTRICT tokens,
                                 std::int64_t* HWY_RESTRICT labels, std::int64_t* HWY_RESTRICT positions,
                                 float* HWY_RESTRICT loss_mask) {
  const auto store = [&](std::int32_t i) {
    const Slot slot = expand_slot<kEncoding>(compact, segment, i, rule);
    tokens[i] = slot.token;
    labels[i] = slot.label;
    positions[i] = slot.position;
    loss_mask[i] = slot.loss_mask;
  };
  // Apart, each loop knows which side of the rule it is on.
  std::int32_t i = 0;
  for (; i < segment.length; ++i) store(i);
  for (; i < segment.length + segment.padding; ++i) store(i);
}

void expand_segments(const std::byte* tokens, const CompactBatch& compact) {
  const Batch& batch = compact.batch;
  std::size_t at = 0;
  for (const Segment& segment : compact.segments) {
    visit_encoding(segment.encoding, [&](auto encoded) {
      expand_segment<encoded.kValue>(tokens, segment, compact.rule, batch.tokens.data() + at,
                                     batch.labels.data() + at, batch.position_ids.data() + at,
                                     batch.loss_mask.data() + at);
    });
    at += segment.length + segment.padding;
  }
}

}  // namespace dcp::batch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp::batch {

HWY_EXPORT(expand_segments);

Batch expand(CompactBatch compact, const BatchPool& pool, const std::byte* tokens) {
  Batch& batch = compact.batch;
  const Fields fields = compact.fields;
  if (fields.need_tokens() || fields.padding) pool.allocate(batch);
  if (fields.need_tokens())
    HWY_DYNAMIC_DISPATCH(expand_segments)(tokens != nullptr ? tokens : compact.tokens.get(), compact);
  if (!fields.inputs) batch.tokens = batch.position_ids = {};
  if (!fields.targets) {
    batch.labels = {};
    batch.loss_mask = {};
  }
  if (fields.padding) {
    bool* at = batch.padding_mask.data();
    for (const Segment& segment : compact.segments)
      at = std::fill_n(std::fill_n(at, segment.length, false), segment.padding, true);
  } else {
    batch.padding_mask = {};
  }
  return std::move(batch);
}

std::vector<Batch> expand(std::vector<CompactBatch> step, const BatchPool& pool, const std::byte* tokens) {
  std::vector<Batch> batches;
  batches.reserve(step.size());
  for (CompactBatch& compact : step) batches.push_back(expand(std::move(compact), pool, tokens));
  return batches;
}

}  // namespace dcp::batch
#endif
