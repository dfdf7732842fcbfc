// Finds out what planning needs to know of variable-length samples: from a record while the data is
// unchanged, and else by building the table. Tables are kept for the build as far as half the memory budget
// goes, and the others are made again when they are needed.
//
// Thread safety: plan() may be called from within for_each().
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "cache/record.h"
#include "samples/documents/document_table.h"

namespace dcp::index {

struct PlannedTable {
  TableSummary summary;
  std::uint64_t memory_bytes = 0;  // What get() takes.
  std::function<std::shared_ptr<const DocumentTable>()> get;
};

class TablePlanner {
 public:
  // `job` and `sources` must outlive this and its results.
  TablePlanner(const Job& job, std::span<const SetRequest> sets, const Sources& sources);

  // A parallel loop, on no more threads than can build tables at once within the budget.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work) const;
  PlannedTable plan(const Source& source, Split split);
  std::uint64_t kept_bytes() const { return kept_bytes_; }

 private:
  PlannedTable deferred(const Source& source, Split split, const TableSummary& summary) const;

  const Job& job_;
  std::uint64_t max_kept_bytes_ = 0;
  int concurrency_;
  std::mutex mutex_;  // Guards the members below.
  std::map<std::pair<const Source*, Split>, PlannedTable> tables_;
  std::uint64_t kept_bytes_ = 0;
};

}  // namespace dcp::index
