// Which samples each step takes, and which of them are a rank's. Pure arithmetic.
#pragma once

#include <cstdint>
#include <vector>

#include "dcp/batch_reader.h"
#include "job/job.h"

namespace dcp::batch {

struct Step {
  std::int64_t number = 0;
  std::int64_t first_sample = 0;  // Within the set.
  std::int64_t samples = 0;
  std::int64_t microbatches = 0;  // Unless a planner decides.
};

// A rank's rows in Megatron's order: micro-batch k of data rank r of R starts at sample (kR + r) x rows.
struct Rows {
  std::int64_t count = 1;
  std::int64_t dp_rank = 0;
  std::int64_t dp_size = 1;

  std::int64_t first_of(std::int64_t microbatch) const { return (microbatch * dp_size + dp_rank) * count; }
  // The data rank that gets a step's sample with this index.
  std::int64_t dp_rank_of(std::int64_t index) const { return index / count % dp_size; }
};

Rows rows_of(const BatchOptions& options);
// The set of `options.split` that has the next sample.
const index::SetRequest& choose_set(const BatchOptions& options, const index::Job& job);

class Schedule {
 public:
  // Throws UsageError for sizes that do not divide. It ends where the job asks, until limit_to() says more.
  Schedule(const BatchOptions& options, const index::SetRequest& set);
  void limit_to(std::int64_t set_samples);

  const std::vector<index::StepSizes::Stretch>& stretches() const { return stretches_; }
  std::int64_t first_step() const { return first_step_; }
  std::int64_t steps() const;
  std::int64_t microbatches_before(std::int64_t steps) const;
  // Both count from the schedule's start. The second also gives the micro-batch's number within the step.
  Step step(std::int64_t index) const;
  std::pair<Step, std::int64_t> step_of_microbatch(std::int64_t index) const;
  std::int64_t consumed_after(std::int64_t steps) const;

 private:
  using Stretch = index::StepSizes::Stretch;

  const index::SetRequest& set_;
  std::int64_t consumed_;
  bool keeps_partial_step_;
  int microbatch_multiple_;
  std::int64_t end_ = index::kMaxTokens;  // With --epochs, the last step ends where the samples do.
  std::int64_t microbatch_samples_;       // Of all data ranks together.
  std::int64_t first_step_;
  std::vector<Stretch> stretches_;
};

}  // namespace dcp::batch
