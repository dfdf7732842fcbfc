#include "step_lookup.h"

#include <algorithm>
#include <ranges>

namespace dcp::finding {
namespace {

constexpr std::size_t kMaxWaitingBytes = 48 << 20;
constexpr std::int64_t kMaxLookupEntries = 1 << 20;

std::vector<StepRanks> by_step(const std::vector<StepAndRank>& entries) {
  std::vector<StepRanks> batches;
  for (const auto& [step, rank] : entries) {
    if (batches.empty() || batches.back().step != step) batches.push_back({step});
    batches.back().ranks.push_back(rank);
  }
  return batches;
}

}  // namespace

StepLookup::StepLookup(const LoaderOptions& job)
    : locator_(job), max_hits_(std::max<std::int64_t>(kMaxLookupEntries / locator_.entries_per_run(), 1)) {}

bool StepLookup::is_full() const {
  return waiting_bytes_ >= kMaxWaitingBytes || waiting_.size() >= max_hits_;
}

void StepLookup::add(std::vector<ScannedHit> hits) {
  for (ScannedHit& hit : hits) waiting_bytes_ += waiting_.emplace_back(std::move(hit)).memory_bytes();
}

std::vector<ScannedHit> StepLookup::take(bool is_scan_done) {
  const Clock::time_point start = Clock::now();
  if (empty() || (!is_scan_done && !is_full() && start < next_lookup_)) return {};
  const auto end = waiting_.begin() + static_cast<std::ptrdiff_t>(std::min(waiting_.size(), max_hits_));
  std::vector<ScannedHit> hits(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
  waiting_.erase(waiting_.begin(), end);
  const auto entries =
      locator_.locate(hits | std::views::transform(&ScannedHit::run) | std::ranges::to<std::vector>());
  for (auto [scanned, own] : std::views::zip(hits, entries)) {
    waiting_bytes_ -= scanned.memory_bytes();
    scanned.hit.batches = by_step(own);
    // A split may start inside a document that has several sequences.
    scanned.hit.split =
        own.empty() ? locator_.split_of(scanned.run.dataset, scanned.sequence, scanned.dataset_sequences)
                    : locator_.split();
  }
  // The first hits appear at once, and later ones as soon as lookups can stay below a twentieth of the time.
  next_lookup_ = start + 20 * (Clock::now() - start);
  return hits;
}

}  // namespace dcp::finding
