#include "dcp/internal/route.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace dcp::parallel {
namespace {

using batch::Piece;

// The bytes of a piece among its holder's. A piece of padding has none.
struct Run {
  std::uint64_t first_byte = 0;
  std::uint64_t bytes = 0;
};

Run run_of(const StepSamples& samples, const Piece& piece) {
  if (piece.segment.length == 0) return {};
  const StepSamples::Place& place = samples.places[piece.sample];
  return {place.first_byte + piece.segment.first_position * slot_bytes(place.encoding),
          run_bytes(place.encoding, piece.segment.length)};
}

// For each receiver in turn, its pieces of this rank's samples in the order of its batches.
void gather_slices(const StepSamples& samples, const StepPlan& plan, const batch::PackShape& shape, int rank,
                   std::vector<std::byte> held, ExchangePlan& exchange_plan) {
  std::vector<std::vector<Run>> runs(samples.held_bytes.size());
  for (const PlanGroup& group : plan.microbatches | std::views::join) {
    const batch::PackSlicer slicer(group, shape);
    for (std::int32_t end = 0;
         const auto [sample, padded] : std::views::zip(group.samples, group.padded_lengths)) {
      end += padded;
      if (samples.places[sample].holder != rank) continue;
      for (int cp_rank = 0; cp_rank < group.cp_size; ++cp_rank) {
        for (const Slice& slice : slicer.slices_of(end - padded, padded, cp_rank)) {
          const Piece piece = {sample, batch::segment_of(slice, samples.lengths[sample])};
          runs[group.first_rank + cp_rank].push_back(run_of(samples, piece));
        }
      }
    }
  }
  held.resize(held.size() + 2);  // A run of 16-bit tokens may be rounded up past the end.
  exchange_plan.outgoing.reserve(held.size() + held.size() / 8);
  for (const std::vector<Run>& of_receiver : runs) {
    const std::size_t start = exchange_plan.outgoing.size();
    for (const Run& run : of_receiver) {
      const std::span bytes = std::span(held).subspan(run.first_byte, run.bytes);
      exchange_plan.outgoing.insert(exchange_plan.outgoing.end(), bytes.begin(), bytes.end());
    }
    exchange_plan.outgoing_bytes.push_back(exchange_plan.outgoing.size() - start);
  }
}

}  // namespace

void StepSamples::add(int holder, const SampleHeader& header) {
  lengths.push_back(header.length);
  planned_lengths.push_back(std::max(header.length, header.padded_length));
  places.push_back({holder, held_bytes[holder], header.encoding});
  held_bytes[holder] += run_bytes(header.encoding, header.length);
  totals.add(header.length, header.supervised);
}

std::uint64_t ExchangePlan::incoming_total() const {
  return std::reduce(incoming_bytes.begin(), incoming_bytes.end());
}

ExchangePlan route_step(const StepSamples& samples, const StepPlan& plan, const batch::PackShape& shape,
                        Route route, int rank, std::vector<std::byte> held) {
  batch::check_shape(shape, plan);
  const bool gathers_all = route == Route::kAllGather;
  ExchangePlan exchange_plan;
  exchange_plan.route = route;
  exchange_plan.incoming_bytes.resize(samples.held_bytes.size(),
                                      gathers_all ? std::ranges::max(samples.held_bytes) : 0);

  const LengthSums padded_totals = batch::padded_sums(plan);
  std::vector<std::vector<Piece>> pieces;
  for (std::size_t microbatch = 0; microbatch < plan.microbatches.size(); ++microbatch) {
    batch::CompactBatch& compact = exchange_plan.batches.emplace_back();
    const PlanGroup& group = plan.group_of(microbatch, rank);
    compact.fields.padding = true;
    compact.batch.totals = samples.totals;
    compact.batch.padded_totals = padded_totals;
    for (const std::int32_t sample : group.samples)
      compact.batch.samples.push_back({sample, samples.places[sample].holder});
    for (const Piece& piece :
         pieces.emplace_back(batch::lay_out_pack(group, samples.lengths, rank, shape, compact.batch))) {
      if (!gathers_all && piece.segment.length > 0)
        exchange_plan.incoming_bytes[samples.places[piece.sample].holder] += run_of(samples, piece).bytes;
    }
  }

  std::vector<std::uint64_t> next_from(exchange_plan.incoming_bytes.size());
  std::exclusive_scan(exchange_plan.incoming_bytes.begin(), exchange_plan.incoming_bytes.end(),
                      next_from.begin(), std::uint64_t{0});
  for (std::size_t microbatch = 0; microbatch < pieces.size(); ++microbatch) {
    for (const Piece& piece : pieces[microbatch]) {
      batch::Segment& segment = exchange_plan.batches[microbatch].segments.emplace_back(piece.segment);
      if (segment.length == 0) continue;
      const StepSamples::Place& place = samples.places[piece.sample];
      const Run run = run_of(samples, piece);
      std::uint64_t& next = next_from[place.holder];
      segment.encoding = place.encoding;
      segment.first_byte = static_cast<std::int64_t>(gathers_all ? next + run.first_byte
                                                                 : std::exchange(next, next + run.bytes));
    }
  }

  if (gathers_all) {
    exchange_plan.outgoing = std::move(held);
    exchange_plan.outgoing.resize(exchange_plan.incoming_bytes.front());
  } else {
    gather_slices(samples, plan, shape, rank, std::move(held), exchange_plan);
  }
  return exchange_plan;
}

}  // namespace dcp::parallel
