// Works out what one rank sends, what it receives and how that becomes its batches. It moves nothing: any
// transport can carry the result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dcp/internal/compact_batch.h"
#include "dcp/internal/pack_layout.h"
#include "dcp/internal/sample_codec.h"
#include "dcp/rerouter.h"

namespace dcp::parallel {

// Describes a step's samples: rank 0's, then rank 1's, and so on. Every rank has the same description.
struct StepSamples {
  explicit StepSamples(int ranks) : held_bytes(ranks) {}

  void add(int holder, const SampleHeader& header);

  struct Place {
    int holder;
    std::uint64_t first_byte;  // The offset within the encoded samples of the rank that holds this sample.
    batch::Encoding encoding;
  };
  std::vector<std::int32_t> lengths;
  std::vector<std::int32_t> planned_lengths;  // These lengths include any padding that a sample already had.
  std::vector<Place> places;
  std::vector<std::uint64_t> held_bytes;
  StepTotals totals;
};

struct ExchangePlan {
  Route route = Route::kAllGather;
  std::vector<std::byte> outgoing;
  std::vector<std::uint64_t> outgoing_bytes;  // To each rank in turn. Empty for an all-gather.
  std::vector<std::uint64_t> incoming_bytes;  // From each rank in turn.
  std::vector<batch::CompactBatch> batches;   // Their segments refer to the incoming bytes.

  std::uint64_t incoming_total() const;
};

// `held` is this rank's encoded samples.
ExchangePlan route_step(const StepSamples& samples, const StepPlan& plan, const batch::PackShape& shape,
                        Route route, int rank, std::vector<std::byte> held);

}  // namespace dcp::parallel
