#include "loader/batch/pack_layout.h"

#include <format>
#include <ranges>

#include "dcp/error.h"
#include "loader/batch/compact_batch.h"

namespace dcp::batch {
namespace {

constexpr std::int32_t kMostFixedSequences = 1 << 24;

void check_count(std::size_t sequences, std::int32_t most) {
  if (sequences > static_cast<std::size_t>(most)) {
    throw Error(std::format("a micro-batch has {} sequences, but --fixed-shape-sequences is {}. Raise it",
                            sequences, most));
  }
}

}  // namespace

std::vector<Piece> lay_out_pack(const PlanGroup& group, std::span<const std::int32_t> lengths, int rank,
                                const PackShape& shape, Batch& batch) {
  batch.rows = 1;
  batch.local_cp_size = group.cp_size;
  batch.local_cp_rank = rank - group.first_rank;
  batch.cu_seqlens = batch.cu_seqlens_padded = {0};
  const int parts = shape.whole ? 1 : group.cp_size;
  std::vector<Piece> pieces;
  const auto add = [&](std::int32_t sample, std::int32_t length, std::int32_t padded) {
    for (const Slice& slice : head_tail_slices(padded, parts, batch.local_cp_rank))
      pieces.push_back({sample, segment_of(slice, length)});
    batch.cu_seqlens.push_back(batch.cu_seqlens.back() + length);
    batch.cu_seqlens_padded.push_back(batch.cu_seqlens_padded.back() + padded);
    batch.max_seqlen = std::max(batch.max_seqlen, padded);
  };
  for (const auto [sample, padded] : std::views::zip(group.samples, group.padded_lengths))
    add(sample, lengths[sample], padded);
  if (shape.fixed_sequences) {
    // The rest is a sequence of its own, so that attention writes every slot and no sample sees it.
    const std::int32_t capacity = shape.rank_tokens * group.cp_size;
    if (const std::int32_t rest = capacity - batch.cu_seqlens_padded.back(); rest > 0)
      add(Piece::kNoSample, 0, rest);
    pad_offsets(batch, *shape.fixed_sequences + 1);
    batch.max_seqlen = capacity;
  }
  batch.columns = batch.cu_seqlens_padded.back() / parts;
  return pieces;
}

PackShape pack_shape(bool whole, std::optional<std::int64_t> fixed_sequences,
                     const std::optional<PackingOptions>& packing) {
  if (!fixed_sequences) return {.whole = whole};
  if (*fixed_sequences < 1 || *fixed_sequences > kMostFixedSequences)
    throw UsageError(std::format("--fixed-shape-sequences must be from 1 to {}", kMostFixedSequences));
  PackShape shape{whole, static_cast<std::int32_t>(*fixed_sequences)};
  if (!packing) return shape;
  shape.rank_tokens = packing->max_seqlen_per_dp_cp_rank;
  const std::int64_t multiple = packing->rank_multiple();
  if (shape.rank_tokens % multiple != 0) {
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
