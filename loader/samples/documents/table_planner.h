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

#include "samples/documents/document_kind.h"

namespace dcp::index {

class TablePlanner final : public DatasetPlanner {
 public:
  TablePlanner(const DocumentKind& kind, const Job& job, std::span<const SetRequest> sets,
               const Sources& sources);

  DatasetPlan plan(const SetRequest& set, const Source& source, std::optional<std::int64_t> samples) override;
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work) const override;
  std::uint64_t kept_bytes() const override { return kept_bytes_; }

 private:
  struct PlannedTable {
    TableSummary summary;
    std::uint64_t memory_bytes = 0;  // What get() takes.
    std::function<std::shared_ptr<const DocumentTable>()> get;
  };

  PlannedTable table_of(const Source& source, Split split);
  PlannedTable deferred(const Source& source, Split split, const TableSummary& summary) const;

  const DocumentKind& kind_;
  const Job& job_;
  std::uint64_t max_kept_bytes_ = 0;
  int concurrency_;
  std::mutex mutex_;  // Guards the members below.
  std::map<std::pair<const Source*, Split>, PlannedTable> tables_;
  std::uint64_t kept_bytes_ = 0;
};

}  // namespace dcp::index
