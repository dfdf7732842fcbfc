#include "samples/documents/table_planner.h"

#include <tbb/task_arena.h>

#include <algorithm>

#include "cache/resources.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"

namespace dcp::index {
namespace {

// For each sample at the peak: its row, a copy of it while the rows are packed, and the packer's arrays.
constexpr std::uint64_t kPeakRowBytes = 2 * sizeof(DocumentSample) + 16;

}  // namespace

TablePlanner::TablePlanner(const Job& job, std::span<const SetRequest> sets, const Sources& sources)
    : job_(job), concurrency_(tbb::this_task_arena::max_concurrency()) {
  if (!job.options.has_document_samples()) return;
  max_kept_bytes_ = memory_budget_bytes(job.options) / 2;
  std::uint64_t max_rows = 1;
  for (const SetRequest& set : sets) {
    const std::optional<Record> record = read_record(job, set);
    for (std::size_t i = 0; i < set.list.prefixes.size(); ++i) {
      const Source& source = sources.at(set.list.prefixes[i]);
      if (const DatasetRecord* old = record ? &record->datasets[i] : nullptr;
          old != nullptr && old->table.rows > 0 && source.looks_like(*old)) {
        tables_[{&source, set.split}] = deferred(source, set.split, {old->table, old->documents});
      } else {
        const SplitPart& part = source.part(set.split);
        max_rows = std::max<std::uint64_t>(max_rows, part.sequences + part.tokens / job.options.seq_length);
      }
    }
  }
  concurrency_ = static_cast<int>(
      std::clamp<std::uint64_t>(max_kept_bytes_ / kPeakRowBytes / max_rows, 1, concurrency_));
}

void TablePlanner::for_each(std::size_t count, const std::function<void(std::size_t)>& work) const {
  const auto loop = [&] { parallel_for(count, work); };
  concurrency_ < tbb::this_task_arena::max_concurrency() ? run_on_threads(concurrency_, loop) : loop();
}

PlannedTable TablePlanner::plan(const Source& source, Split split) {
  std::unique_lock lock(mutex_);
  if (const auto found = tables_.find({&source, split}); found != tables_.end()) return found->second;
  lock.unlock();
  throw_if_stopped(job_.options.stop);
  const auto table = std::make_shared<const DocumentTable>(build_document_table(job_.options, source, split));
  const std::uint64_t bytes = table->samples.capacity() * sizeof(DocumentSample) +
                              table->pack_bounds.capacity() * sizeof(std::uint32_t);
  lock.lock();
  PlannedTable& planned = tables_[{&source, split}];
  if (kept_bytes_ + bytes > max_kept_bytes_) return planned = deferred(source, split, table->summary());
  kept_bytes_ += bytes;
  return planned = {table->summary(), 0, [table] { return std::shared_ptr(table); }};
}

PlannedTable TablePlanner::deferred(const Source& source, Split split, const TableSummary& summary) const {
  return {summary, summary.size.rows * kPeakRowBytes, [&job = job_, &source, split, summary] {
            auto table =
                std::make_shared<const DocumentTable>(build_document_table(job.options, source, split));
            if (table->summary() != summary) {
              throw Error(source.prefix + ": its samples are not those that the cache records. Delete the " +
                          "cache's record.json files, and start again");
            }
            return table;
          }};
}

}  // namespace dcp::index
