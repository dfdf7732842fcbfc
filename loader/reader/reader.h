// One rank's view of a sample set from a given position on. BatchReader and Loader are its public faces.
// Thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "dcp/device.h"
#include "job/schedule.h"
#include "reader/opened_set.h"

namespace dcp::batch {

// What one thread reads at a time: a micro-batch of GPT samples, or a step of variable-length ones.
using PrefetchUnit = std::vector<Batch>;

class Reader {
 public:
  explicit Reader(const BatchOptions& options);
  // Keeps the open files of `other`, unless the position is in another phase. `job` is that of `other`, or
  // differs from it only in its history.
  Reader(const Reader& other, std::int64_t consumed_samples, const std::shared_ptr<const index::Job>& job);

  // A reader of the same data that goes on from a state. Throws if the order of the samples would change.
  std::shared_ptr<const Reader> resume(const LoaderState& state) const;

  const BatchOptions& options() const { return options_; }
  const OpenedSet& set() const { return *set_; }
  const RankView& view() const { return view_; }
  RankView view_of_rank(int rank) const;
  const Schedule& schedule() const { return schedule_; }

  std::int64_t units() const { return units_before(schedule_.steps()); }
  std::int64_t units_per_step() const;
  // The units of the schedule's first steps.
  std::int64_t units_before(std::int64_t steps) const {
    return by_step_ ? steps : schedule_.microbatches_before(steps);
  }
  std::uint64_t unit_bytes() const;                                  // An estimate.
  PrefetchUnit read_unit(std::int64_t index, Device* device) const;  // Null is host memory.
  std::vector<Batch> read_step(std::int64_t index) const;
  Batch read_sample(std::int64_t number) const;

 private:
  Reader(const BatchOptions& options, const std::optional<index::Pin>& pin);
  Reader(BatchOptions options, std::shared_ptr<const index::Job> job,
         const std::shared_ptr<const OpenedSet>& open, const index::Pin* pin);

  void check_steps(const index::Job& job, const index::SetRequest& set) const;
  std::vector<Batch> assemble(std::vector<CompactBatch> gathered, Device* device) const;

  const BatchOptions options_;
  const index::SampleKind& kind_;
  const bool by_step_;

  const RankView view_;

  Schedule schedule_;
  std::shared_ptr<const OpenedSet> set_;
};

}  // namespace dcp::batch
