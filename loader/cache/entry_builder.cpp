#include "cache/entry_builder.h"

#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <format>

#include "cache/resources.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"

namespace dcp::index {
namespace {

// The descriptors of this many builds fit well within a limit of 256.
constexpr std::uint64_t kMaxBuildsAtOnce = 24;

double gigabytes(std::uint64_t bytes) { return static_cast<double>(bytes) / 1e9; }

std::unique_ptr<StagingDirectory> make_staging(const Entry& entry) {
  try {
    StagingDirectory::remove_abandoned(entry.directory);
    return std::make_unique<StagingDirectory>(entry.directory);
  } catch (const Error& error) {
    throw Error(
        std::format("{}, and {} cannot be written to. Give a writable folder with --data-cache-path ({})",
                    entry.problem(), entry.directory, error.what()));
  }
}

// Hard links take no space. Where copies have to stand in for them, a full disk fails the write.
std::uint64_t new_bytes(const Entry& entry) { return entry.has_ready_twin() ? 0 : entry.disk_bytes; }

std::uint64_t memory_of(const Entry* entry) { return entry->has_ready_twin() ? 0 : entry->memory_bytes; }

void check_space(const std::string& directory, std::uint64_t needed_bytes) {
  if (const auto free = free_disk_bytes(directory); free && needed_bytes > *free) {
    throw Error(std::format(
        "{}: the indices need {:.3g} GB, and {:.3g} GB is free. Make room, or give another --data-cache-path",
        directory, gigabytes(needed_bytes), gigabytes(*free)));
  }
}

}  // namespace

void EntryBuilder::build(std::vector<Entry*> entries) {
  if (entries.empty()) return;
  entries_ = std::move(entries);
  for (const Entry* entry : entries_)
    missing_bytes_ += entry->state == Entry::State::kMissing ? new_bytes(*entry) : 0;
  std::ranges::sort(entries_, std::greater(), memory_of);
  const std::uint64_t limit = memory_limit_bytes();
  if (const Entry& largest = *entries_.front(); memory_of(&largest) > limit) {
    throw Error(
        std::format("the indices of {} need {:.3g} GB of memory to build, and there are {:.3g}. Check the "
                    "number of epochs "
                    "with --dry-run",
                    largest.subject, gigabytes(largest.memory_bytes), gigabytes(limit)));
  }
  const std::uint64_t budget = memory_budget_bytes(options_) - spent_bytes_;
  const auto max_concurrent =
      std::min<std::uint64_t>(tbb::this_task_arena::max_concurrency(), kMaxBuildsAtOnce);
  const auto concurrency_for = [&](const Entry* entry) {
    return std::clamp<std::uint64_t>(budget / (memory_of(entry) + 1), 1, max_concurrent);
  };
  // Rounds of entries of which equally many fit in the budget. No thread ever blocks to wait for memory.
  for (auto next = entries_.begin(); next != entries_.end() && !is_abandoned_;) {
    const std::uint64_t concurrency = concurrency_for(*next);
    const auto end = std::find_if(next, entries_.end(),
                                  [&](Entry* entry) { return concurrency_for(entry) != concurrency; });
    // The longest start first.
    std::sort(next, end, [](Entry* a, Entry* b) { return a->disk_bytes > b->disk_bytes; });
    const auto take = [&](tbb::flow_control& flow) -> Entry* {
      if (next != end && !is_abandoned_) return *next++;
      flow.stop();
      return nullptr;
    };
    in_parallel([&] {
      tbb::parallel_pipeline(concurrency,
                             tbb::make_filter<void, Entry*>(tbb::filter_mode::serial_out_of_order, take) &
                                 tbb::make_filter<Entry*, void>(tbb::filter_mode::parallel,
                                                                [&](Entry* entry) { build_one(*entry); }));
    });
  }
}

void EntryBuilder::build_one(Entry& entry) {
  if (entry.adopt()) return;
  if (!options_.data_cache_path.empty()) return entry.stage(shared_staging(entry));
  // Each dataset has a folder of its own, and thousands of them cannot stay open.
  const std::unique_ptr<StagingDirectory> staging = make_staging(entry);
  check_space(entry.directory, new_bytes(entry));
  entry.stage(*staging);
  staging->sync(entry.file_names());
  entry.publish(*staging);
}

const StagingDirectory& EntryBuilder::shared_staging(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (!staging_) {
    std::unique_ptr<StagingDirectory> staging = make_staging(entry);
    check_space(entry.directory, std::max(missing_bytes_, new_bytes(entry)));
    staging_ = std::move(staging);
  }
  return *staging_;
}

void EntryBuilder::publish() {
  if (!staging_) return;
  std::erase_if(entries_, [](const Entry* entry) { return entry->state != Entry::State::kStaged; });
  std::vector<std::string> names;
  for (const Entry* entry : entries_) names.append_range(entry->file_names());
  staging_->sync(names);
  parallel_for_each(entries_, [&](Entry* entry) { entry->publish(*staging_); });
}

}  // namespace dcp::index
