#include "dcp/internal/pack_layout.h"

#include <algorithm>
#include <format>
#include <functional>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/compact_batch.h"

namespace dcp::batch {
namespace {

constexpr std::int32_t kMaxFixedSequences = 1 << 24;

void check_count(std::size_t sequences, std::int32_t most) {
  if (sequences > static_cast<std::size_t>(most)) {
    throw Error(std::format("a micro-batch has {} sequences, but --fixed-shape-sequences is {}. Raise it",
                            sequences, most));
  }
}

}  // namespace

PackSlicer::PackSlicer(const PlanGroup& group, const PackShape& shape)
    : parts_(shape.whole ? 1 : group.cp_size), layout_(shape.layout) {
  // A pack without samples still gives each rank a slot, since a model cannot run on none.
  const std::int64_t filled =
      std::max(std::ranges::fold_left(group.padded_lengths, std::int64_t{0}, std::plus()),
               padded_length(1, group.cp_size, shape.sequence_parallel_size));
  const std::int64_t multiple = std::int64_t{shape.alignment} * group.cp_size;
  slots_ = static_cast<std::int32_t>((filled + multiple - 1) / multiple * multiple);
}

std::vector<Slice> PackSlicer::slices_of(std::int32_t start, std::int32_t padded, int cp_rank) const {
  if (parts_ == 1 || layout_ == CpLayout::kZigzag) return head_tail_slices(padded, parts_, cp_rank);
  const std::int32_t part = slots_ / parts_;
  const std::int32_t first = std::clamp(cp_rank * part - start, 0, padded);
  const std::int32_t end = std::clamp((cp_rank + 1) * part - start, 0, padded);
  return {{first, end - first}};
}

std::vector<Piece> lay_out_pack(const PlanGroup& group, std::span<const std::int32_t> lengths, int rank,
                                const PackShape& shape, Batch& batch) {
  const PackSlicer slicer(group, shape);
  batch.rows = 1;
  batch.columns = shape.whole ? slicer.slots() : slicer.slots() / group.cp_size;
  batch.local_cp_size = group.cp_size;
  batch.local_cp_rank = rank - group.first_rank;
  batch.cu_seqlens = batch.cu_seqlens_padded = {0};
  std::vector<Piece> pieces;
  const auto add = [&](std::int32_t sample, std::int32_t length, std::int32_t padded) {
    for (const Slice& slice : slicer.slices_of(batch.cu_seqlens_padded.back(), padded, batch.local_cp_rank))
      pieces.push_back({sample, segment_of(slice, length)});
    batch.cu_seqlens.push_back(batch.cu_seqlens.back() + length);
    batch.cu_seqlens_padded.push_back(batch.cu_seqlens_padded.back() + padded);
    batch.max_seqlen = std::max(batch.max_seqlen, padded);
  };
  for (const auto [sample, padded] : std::views::zip(group.samples, group.padded_lengths))
    add(sample, lengths[sample], padded);

  // The rest is a sequence of its own, so that attention writes every slot and no sample sees it.
  batch.dummy_tokens = slicer.slots() - batch.cu_seqlens_padded.back();
  if (batch.dummy_tokens > 0) add(Piece::kNoSample, 0, batch.dummy_tokens);
  if (shape.fixed_sequences || shape.megatron_sequences) {
    pad_offsets(batch, shape.megatron_sequences.value_or(shape.fixed_sequences.value_or(0) + 1));
    batch.max_seqlen = slicer.slots();
  } else {
    batch.cu_seqlens.back() += batch.dummy_tokens;  // Outside CUDA graphs, Megatron counts the dummy as real.
  }
  return pieces;
}

PackShape pack_shape(bool whole, std::optional<std::int64_t> fixed_sequences,
                     const std::optional<PackingOptions>& packing) {
  PackShape shape = {.whole = whole};
  if (fixed_sequences) {
    if (*fixed_sequences < 1 || *fixed_sequences > kMaxFixedSequences)
      throw UsageError(std::format("--fixed-shape-sequences must be from 1 to {}", kMaxFixedSequences));
    shape.fixed_sequences = static_cast<std::int32_t>(*fixed_sequences);
  }
  if (!packing) return shape;
  shape.layout = packing->cp_layout;
  shape.sequence_parallel_size = packing->sequence_parallel_size;
  shape.megatron_sequences = packing->padding.max_sequences;
  shape.alignment = fixed_sequences || packing->padding.to_max
                        ? packing->rank_capacity()
                        : static_cast<std::int32_t>(packing->pack_alignment());
  if (fixed_sequences && shape.megatron_sequences)
    throw UsageError("give either --fixed-shape-sequences or --cuda-graph-thd-max-packed-sequences");
  if (const std::int64_t multiple = packing->rank_multiple();
      fixed_sequences && shape.alignment % multiple != 0) {
    throw UsageError(std::format(
        "with --fixed-shape-sequences, --max-seqlen-per-dp-cp-rank must be a multiple of {}", multiple));
  }
  return shape;
}

void check_shape(const PackShape& shape, const StepPlan& plan) {
  if (!shape.fixed_sequences) return;
  std::size_t most = 0;
  for (const std::vector<PlanGroup>& groups : plan.microbatches) {
    for (const PlanGroup& group : groups) most = std::max(most, group.samples.size());
  }
  check_count(most, *shape.fixed_sequences);
}

void pad_offsets(Batch& batch, std::int32_t sequences) {
  check_count(batch.cu_seqlens.size() - 1, sequences);
  for (std::vector<std::int32_t>* offsets : {&batch.cu_seqlens, &batch.cu_seqlens_padded})
    offsets->resize(sequences + 1, std::int32_t{offsets->back()});
}

LengthSums padded_sums(const StepPlan& plan) {
  LengthSums sums;
  for (const std::vector<PlanGroup>& groups : plan.microbatches) {
    for (const PlanGroup& group : groups) {
      for (const std::int64_t padded : group.padded_lengths) {
        sums.length_sum += padded;
        sums.squared_length_sum += padded * padded;
      }
    }
  }
  return sums;
}

}  // namespace dcp::batch
