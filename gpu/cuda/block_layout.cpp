#include "cuda/block_layout.h"

#include <algorithm>
#include <memory>
#include <new>
#include <ranges>
#include <utility>

namespace dcp::gpu {
namespace {

constexpr std::size_t kAlignment = 128;  // A warp's stores then fill whole lines.

template <typename T>
std::span<T> span_at(std::byte* data, std::size_t size) {
  return {size == 0 ? nullptr : reinterpret_cast<T*>(data), size};
}

template <typename T>
void put(std::span<const T> values, std::byte* to) {
  std::ranges::copy(std::as_bytes(values), to);
}

std::size_t slots_if(bool wanted, const Batch& batch) { return wanted ? batch.rows * batch.columns : 0; }

std::size_t stripes_of(const Batch& batch) {
  return (batch.rows * batch.columns + kStripeSlots - 1) / kStripeSlots;
}

// Writes the two tables by which the kernel finds a slot's segment. Returns the number of slots.
std::int64_t place(std::span<const batch::Segment> segments, PlacedSegment* placed,
                   std::span<std::int32_t> stripe_segments) {
  std::int64_t end_slot = 0;
  auto stripe = stripe_segments.begin();
  for (const auto& [number, segment] : std::views::enumerate(segments)) {
    end_slot += segment.length + segment.padding;
    std::construct_at(placed + number, segment, end_slot);
    while (stripe != stripe_segments.end() && (stripe - stripe_segments.begin()) * kStripeSlots < end_slot)
      *stripe++ = static_cast<std::int32_t>(number);
  }
  std::fill(stripe, stripe_segments.end(), static_cast<std::int32_t>(segments.size()) - 1);
  return end_slot;
}

}  // namespace

BlockLayout::BlockLayout(std::span<batch::CompactBatch> batches, std::span<const std::byte> outgoing)
    : batches_(batches), outgoing_(outgoing), offsets_(batches.size()) {
  reserve(batches.size() * sizeof(BatchTask));
  outgoing_at_ = reserve(outgoing.size());
  for (auto&& [compact, at] : std::views::zip(batches, offsets_)) {
    at.segments = reserve(compact.segments.size() * sizeof(PlacedSegment));
    at.stripe_segments = reserve((stripes_of(compact.batch) + 1) * sizeof(std::int32_t));
    at.compact = reserve(compact.token_bytes);
    at.cu_seqlens = reserve(std::span(compact.batch.cu_seqlens).size_bytes());
    at.cu_seqlens_padded = reserve(std::span(compact.batch.cu_seqlens_padded).size_bytes());
  }
  copied_bytes_ = bytes_;
  for (auto&& [compact, at] : std::views::zip(batches, offsets_)) {
    const batch::Fields fields = compact.fields;
    const Batch& batch = compact.batch;
    at.tokens = reserve(slots_if(fields.inputs, batch) * sizeof(std::int64_t));
    at.position_ids = reserve(slots_if(fields.inputs, batch) * sizeof(std::int64_t));
    at.labels = reserve(slots_if(fields.targets, batch) * sizeof(std::int64_t));
    at.loss_mask = reserve(slots_if(fields.targets, batch) * sizeof(float));
    at.padding_mask = reserve(slots_if(fields.padding, batch) * sizeof(bool));
  }
}

std::size_t BlockLayout::reserve(std::size_t bytes) {
  return std::exchange(bytes_, bytes_ + (bytes + kAlignment - 1) / kAlignment * kAlignment);
}

void BlockLayout::fill(std::byte* staged, std::byte* block, const std::byte* incoming) const {
  put(outgoing_, staged + outgoing_at_);
  for (std::size_t i = 0; i < batches_.size(); ++i) {
    auto& [batch, fields, rule, segments, tokens, token_bytes] = batches_[i];
    const Offsets& at = offsets_[i];
    const std::int64_t slots =
        place(segments, reinterpret_cast<PlacedSegment*>(staged + at.segments),
              span_at<std::int32_t>(staged + at.stripe_segments, stripes_of(batch) + 1));
    put<std::byte>({tokens.get(), token_bytes}, staged + at.compact);
    put<std::int32_t>(batch.cu_seqlens, staged + at.cu_seqlens);
    put<std::int32_t>(batch.cu_seqlens_padded, staged + at.cu_seqlens_padded);

    batch.device_cu_seqlens = span_at<std::int32_t>(block + at.cu_seqlens, batch.cu_seqlens.size());
    batch.device_cu_seqlens_padded =
        span_at<std::int32_t>(block + at.cu_seqlens_padded, batch.cu_seqlens_padded.size());
    batch.tokens = span_at<std::int64_t>(block + at.tokens, slots_if(fields.inputs, batch));
    batch.position_ids = span_at<std::int64_t>(block + at.position_ids, slots_if(fields.inputs, batch));
    batch.labels = span_at<std::int64_t>(block + at.labels, slots_if(fields.targets, batch));
    batch.loss_mask = span_at<float>(block + at.loss_mask, slots_if(fields.targets, batch));
    batch.padding_mask = span_at<bool>(block + at.padding_mask, slots_if(fields.padding, batch));
    new (staged + i * sizeof(BatchTask))
        BatchTask{.compact = incoming != nullptr ? incoming : block + at.compact,
                  .segments = reinterpret_cast<const PlacedSegment*>(block + at.segments),
                  .stripe_segments = reinterpret_cast<const std::int32_t*>(block + at.stripe_segments),
                  .rule = rule,
                  .slots = fields.need_tokens() || fields.padding ? slots : 0,
                  .tokens = batch.tokens.data(),
                  .position_ids = batch.position_ids.data(),
                  .labels = batch.labels.data(),
                  .loss_mask = batch.loss_mask.data(),
                  .padding_mask = batch.padding_mask.data()};
  }
}

}  // namespace dcp::gpu
