// Does the work that cache entries need, in parallel and under a memory budget.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "loader/index/entry.h"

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

 private:
  void build_one(Entry& entry);
  const StagingDirectory& shared_staging(const Entry& entry);

  const DataOptions& options_;
  const std::uint64_t spent_bytes_;
  std::vector<Entry*> entries_;
  std::uint64_t missing_bytes_ = 0;
  std::mutex mutex_;  // Guards the making of `staging_`.
  std::unique_ptr<StagingDirectory> staging_;
};

}  // namespace dcp::index
