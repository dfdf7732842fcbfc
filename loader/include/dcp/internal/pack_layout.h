// Where a pack's samples lie on one rank, in TransformerEngine's THD layout. Direct reading and rerouting
// share it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dcp/batch.h"
#include "dcp/grid.h"
#include "dcp/internal/segments.h"
#include "dcp/packing.h"

namespace dcp::batch {

struct PackShape {
  bool whole = false;  // If true, the rank gets the whole pack instead of slices.
  CpLayout layout = CpLayout::kZigzag;
  std::int32_t alignment = 1;  // A dummy sequence brings each rank's slots to a multiple of this.
  int sequence_parallel_size = 1;
  // If either number is set, every batch has the same number of offsets. Only Megatron's number counts the
  // dummy sequence.
  std::optional<std::int32_t> fixed_sequences = {};
  std::optional<std::int32_t> megatron_sequences = {};
};

// Cuts one group's pack into its ranks' slices.
class PackSlicer {
 public:
  PackSlicer(const PlanGroup& group, const PackShape& shape);

  std::int32_t slots() const { return slots_; }  // Counts the whole pack, including the dummy sequence.
  // A rank's slices of the sequence that fills `padded` slots from `start`. They count from the sequence's
  // own start. A rank that has none of the sequence gets one empty slice.
  std::vector<Slice> slices_of(std::int32_t start, std::int32_t padded, int cp_rank) const;

 private:
  int parts_;
  CpLayout layout_;
  std::int32_t slots_;
};

struct Piece {
  static constexpr std::int32_t kNoSample = -1;

  std::int32_t sample = kNoSample;  // Its position in the step's lengths.
  Segment segment;                  // Not yet pointing at any tokens.
};

// Gives `batch` its shape and offsets, and returns the pieces that fill it.
std::vector<Piece> lay_out_pack(const PlanGroup& group, std::span<const std::int32_t> lengths, int rank,
                                const PackShape& shape, Batch& batch);

// With `fixed_sequences`, throws UsageError unless every size of group can fill a rank exactly.
PackShape pack_shape(bool whole, std::optional<std::int64_t> fixed_sequences,
                     const std::optional<PackingOptions>& packing);
// Throws Error if any rank's pack has too many samples, so that all ranks fail alike.
void check_shape(const PackShape& shape, const StepPlan& plan);

// Repeats the last offsets up to `sequences` sequences.
void pad_offsets(Batch& batch, std::int32_t sequences);

LengthSums padded_sums(const StepPlan& plan);

}  // namespace dcp::batch
