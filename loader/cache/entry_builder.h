// Does the work that cache entries need, in parallel and under a memory budget.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/entry.h"

namespace dcp::index {

class EntryBuilder {
 public:
  // `spent_bytes` of the budget are in use already.
  EntryBuilder(const DataOptions& options, std::uint64_t spent_bytes)
      : options_(options), spent_bytes_(spent_bytes) {}

  // Adopts, links or builds the entries, of which no two are twins. Those in the job's cache folder then wait
  // for publish().
  void build(std::vector<Entry*> entries);
  void publish();
  // Makes build() return once the entries that it has started are done. Any thread may call it.
  void abandon() { is_abandoned_ = true; }

 private:
  void build_one(Entry& entry);
  const StagingDirectory& shared_staging(const Entry& entry);

  const DataOptions& options_;
  const std::uint64_t spent_bytes_;
  std::vector<Entry*> entries_;
  std::uint64_t missing_bytes_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  std::mutex mutex_;  // Guards the making of `staging_`.
  std::unique_ptr<StagingDirectory> staging_;
};

}  // namespace dcp::index
