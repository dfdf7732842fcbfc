// The files behind one sample set. Each is opened when it is first read, and checked against the set's pin.
// Thread-safe.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "dcp/batch.h"
#include "files/pinned_dataset.h"
#include "job/job.h"

namespace dcp::batch {

class SetFiles {
 public:
  // `job` and `set` must outlive this.
  SetFiles(const index::Job& job, const index::SetRequest& set, index::Pin pin, bool mmap_bin_files);

  const index::Pin& pin() const { return context_.pin; }
  const index::Record& record() const { return context_.pin.record; }
  // The dataset index and the dataset sample index. Empty for a single dataset.
  std::vector<OpenFile<NpyArray>> open_blend();
  OpenDataset open(std::size_t dataset) { return dataset_at(dataset).open(); }
  // Call it after reading these samples. It throws if it finds that a file without checksums has been written
  // over in place. It looks at a file's time at most once a second.
  void check_not_overwritten(std::span<const SampleId> samples);

 private:
  // Repeats a check at most once a second. While the check is due or running, no thread gets past it.
  class Periodic {
   public:
    using Clock = std::chrono::steady_clock;
    template <typename Check>
    void run_if_due(Clock::time_point now, const Check& check);

   private:
    static constexpr std::chrono::seconds kPeriod{1};
    std::mutex mutex_;
    std::atomic<Clock::time_point> due_ = Clock::now() + kPeriod;
  };
  struct Watched : PinnedDataset {
    using PinnedDataset::PinnedDataset;
    Periodic data_check;
  };
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<Watched> owner;
    std::atomic<Watched*> dataset = nullptr;
  };

  Watched& dataset_at(std::size_t number);
  void check_one_dataset(std::span<const SampleId> samples);

  const index::Job& job_;
  const index::SetRequest& set_;
  const FileContext context_;
  std::deque<PooledFile<NpyArray>> blend_;
  std::vector<OpenFile<NpyArray>> kept_blend_;  // Every sample needs it, so it stays open.
  std::vector<Slot> slots_;

  Periodic set_check_;
  std::size_t set_checks_ = 0;
  std::optional<std::size_t> suspect_;  // A dataset that failed its check is checked again.
};

}  // namespace dcp::batch
