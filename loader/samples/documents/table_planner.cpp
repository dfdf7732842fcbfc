#include "samples/documents/table_planner.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <numeric>

#include "cache/output_file.h"
#include "cache/record.h"
#include "cache/resources.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "order/numpy_random.h"

namespace dcp::index {
namespace {

// For each sample at the peak: its row, a copy of it while the rows are packed, and the packer's arrays.
constexpr std::uint64_t kPeakRowBytes = 2 * sizeof(DocumentSample) + 16;

// Each epoch is shuffled by itself, so that every item is seen once before any is seen twice.
void write_table(const DatasetPlan& plan, const DocumentTable& table, int group, OutputFile& pack_bounds,
                 OutputFile& samples, OutputFile& shuffle_index) {
  pack_bounds.append(std::span(table.pack_bounds));
  samples.append(std::span(table.samples));
  NumpyRandom random(plan.seed);
  std::vector<std::uint32_t> order(table.summary().size.items());
  for (std::int64_t epoch = 0; epoch < plan.epochs; ++epoch) {
    const std::span groups = std::span(order).first(order.size() / group);
    std::ranges::iota(groups, 0U);
    random.shuffle(groups);
    // Going backwards, each group's number is read before its place is written.
    for (std::size_t i = order.size(); group > 1 && i-- > 0;)
      order[i] = groups[i / group] * group + i % group;
    shuffle_index.append(std::span(order));
  }
}

}  // namespace

TablePlanner::TablePlanner(const DocumentKind& kind, const Job& job, std::span<const SetRequest> sets,
                           const Sources& sources)
    : kind_(kind), job_(job), concurrency_(tbb::this_task_arena::max_concurrency()) {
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

DatasetPlan TablePlanner::plan(const SetRequest& set, const Source& source,
                               std::optional<std::int64_t> samples) {
  PlannedTable table = table_of(source, set.split);
  const TableSize size = table.summary.size;
  DatasetPlan plan;
  plan.part = source.part(set.split);
  plan.epochs =
      std::max<std::int64_t>((samples.value_or(0) + size.items() - 1) / size.items(), set.epochs.value_or(1));
  plan.samples = plan.epochs * size.items();
  plan.tokens_per_epoch = size.tokens;
  plan.tokens_per_sample = static_cast<double>(size.tokens) / static_cast<double>(size.items());
  plan.table = table.summary;
  plan.document_index = {NpyType::kUInt32, static_cast<std::uint64_t>(size.pack_bounds)};
  plan.sample_index = {NpyType::kInt64, static_cast<std::uint64_t>(size.rows), 3};
  plan.shuffle_index = {NpyType::kUInt32, static_cast<std::uint64_t>(plan.samples)};
  plan.memory_bytes = table.memory_bytes + size.items() * sizeof(std::uint32_t);
  plan.write_arrays = [get = std::move(table.get), group = job_.samples_per_group()](
                          const DatasetPlan& complete, auto&... files) {
    write_table(complete, *get(), group, files...);
  };
  return plan;
}

TablePlanner::PlannedTable TablePlanner::table_of(const Source& source, Split split) {
  std::unique_lock lock(mutex_);
  if (const auto found = tables_.find({&source, split}); found != tables_.end()) return found->second;
  lock.unlock();
  throw_if_stopped(job_.options.stop);
  const auto table = std::make_shared<const DocumentTable>(kind_.build_table(job_.options, source, split));
  const std::uint64_t bytes = table->samples.capacity() * sizeof(DocumentSample) +
                              table->pack_bounds.capacity() * sizeof(std::uint32_t);
  lock.lock();
  PlannedTable& planned = tables_[{&source, split}];
  if (kept_bytes_ + bytes > max_kept_bytes_) return planned = deferred(source, split, table->summary());
  kept_bytes_ += bytes;
  return planned = {table->summary(), 0, [table] { return std::shared_ptr(table); }};
}

TablePlanner::PlannedTable TablePlanner::deferred(const Source& source, Split split,
                                                  const TableSummary& summary) const {
  return {summary, summary.size.rows * kPeakRowBytes, [&kind = kind_, &job = job_, &source, split, summary] {
            auto table = std::make_shared<const DocumentTable>(kind.build_table(job.options, source, split));
            if (table->summary() != summary) {
              throw Error(source.prefix + ": its samples are not those that the cache records. Delete the " +
                          "cache's record.json files, and start again");
            }
            return table;
          }};
}

}  // namespace dcp::index
