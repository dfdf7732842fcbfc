// Does the work that cache entries need, in parallel and under a memory budget.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "loader/index/entry.h"

namespace dcp::index {

class EntryBuilder {
 public:
  explicit EntryBuilder(const DataOptions& options) : options_(options) {}

  // Adopts or builds the entries. Those in the job's cache folder then wait for publish().
  void build(std::vector<Entry*> entries);
  void publish();

 private:
  void build_one(Entry& entry);
  const StagingDirectory& shared_staging(const Entry& entry);

  const DataOptions& options_;
  std::vector<Entry*> entries_;
  std::uint64_t missing_bytes_ = 0;
  std::mutex mutex_;  // Guards the making of `staging_`.
  std::unique_ptr<StagingDirectory> staging_;
};

}  // namespace dcp::index
