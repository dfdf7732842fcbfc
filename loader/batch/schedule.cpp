#include "loader/batch/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dcp/error.h"

namespace dcp {
namespace {

bool is_full_validation(const BatchOptions& options) {
  return options.split == Split::kValid && options.data.full_validation;
}

const index::SetRequest& choose_set(const BatchOptions& options, const index::Job& job) {
  std::vector<const index::SetRequest*> sets;
  for (const index::SetRequest& set : job.sets) {
    // Of the phases of training, the last that has begun.
    if (set.split == options.split && set.first_sample <= options.consumed_samples) sets.push_back(&set);
  }
  if (sets.empty()) throw UsageError(fmt::format("the job has no {} data", name_of(options.split)));
  if (options.split != Split::kValid) return *sets.back();
  if (options.validation_set < 0 || std::cmp_greater_equal(options.validation_set, sets.size())) {
    throw UsageError(fmt::format("--validation-set {}: the job has {}, counted from 0",
                                 options.validation_set, sets.size()));
  }
  return *sets[options.validation_set];
}

// Megatron's head-tail split evens out the cost of causal attention.
std::vector<batch::Slice> slices_of(std::int64_t seq_length, int cp_size, int cp_rank) {
  if (cp_size == 1) return {{0, static_cast<std::int32_t>(seq_length)}};
  const std::int64_t parts = 2 * std::int64_t{cp_size};
  if (seq_length % parts != 0) {
    throw UsageError(fmt::format("--seq-length {} is not a multiple of 2 x --context-parallel-size {}",
                                 seq_length, cp_size));
  }
  const auto length = static_cast<std::int32_t>(seq_length / parts);
  return {{cp_rank * length, length}, {(2 * cp_size - 1 - cp_rank) * length, length}};
}

}  // namespace

std::int64_t samples_per_step(const BatchOptions& options) {
  if (is_full_validation(options)) return options.grid.dp;
  const std::int64_t training = options.data.global_batch_size;
  return options.split == Split::kTrain ? training : options.data.eval_global_batch_size.value_or(training);
}

namespace batch {

Schedule::Schedule(const BatchOptions& options, const index::Job& job)
    : place(options.grid.place_of(options.rank)),
      dp_size(options.grid.dp),
      rows(is_full_validation(options) ? 1
           : options.split == Split::kTrain
               ? options.micro_batch_size
               : options.eval_micro_batch_size.value_or(options.micro_batch_size)),
      step_samples(samples_per_step(options)),
      slices(slices_of(options.data.seq_length, options.grid.cp, place.cp)),
      columns(options.data.seq_length / options.grid.cp) {
  if (rows < 1 || rows > step_samples || step_samples % (rows * dp_size) != 0) {
    throw UsageError(fmt::format(
        "the global batch size {} is not a multiple of the micro-batch size {} x the data-parallel size {}",
        step_samples, rows, dp_size));
  }
  if (options.consumed_samples < 0) throw UsageError("the consumed samples cannot be negative");
  microbatches_per_step = step_samples / (rows * dp_size);
  set = &choose_set(options, job);
  first_step = options.consumed_samples / step_samples;
  start = options.consumed_samples - set->first_sample;
}

std::int64_t Schedule::batch_count(std::int64_t set_samples) const {
  const std::int64_t left =
      std::max<std::int64_t>(std::min(set->samples.value_or(set_samples), set_samples) - start, 0);
  // Full validation keeps its last, partial step.
  return (set->samples ? left : left + step_samples - 1) / step_samples * microbatches_per_step;
}

}  // namespace batch
}  // namespace dcp
