#include "job/schedule.h"

#include <algorithm>
#include <format>
#include <utility>

#include "continuation/start.h"
#include "dcp/error.h"
#include "samples/sample_kind.h"

namespace dcp {
namespace {

bool is_full_validation(const BatchOptions& options) {
  return options.split == Split::kValid && options.data.full_validation && !options.data.epochs;
}

// The rows that must share a micro-batch. A best_fit row is a pack, which holds whole groups.
std::int64_t rows_per_group(const BatchOptions& options) {
  return options.sequence_packing_scheduler == Scheduler::kBestFit
             ? 1
             : index::sample_kind_of(options.data).traits().group_size;
}

index::StepSizes step_sizes_of(const BatchOptions& options) {
  if (is_full_validation(options)) return index::StepSizes(options.grid.sizes().dp * rows_per_group(options));
  return index::step_sizes_of(options.data, options.split);
}

}  // namespace

std::int64_t BatchOptions::samples_before(std::int64_t step) const {
  return (split == Split::kTrain ? index::step_sizes_up_to(data, step) : step_sizes_of(*this))
      .samples_before(step);
}

namespace batch {

Rows rows_of(const BatchOptions& options) {
  const std::int64_t rows = is_full_validation(options) ? rows_per_group(options)
                            : options.split == Split::kTrain
                                ? options.micro_batch_size
                                : options.eval_micro_batch_size.value_or(options.micro_batch_size);
  if (rows < 1 || rows > INT32_MAX) throw UsageError("a micro-batch size must be from 1 to 2147483647");
  if (rows % rows_per_group(options) != 0 || options.consumed_samples % rows_per_group(options) != 0) {
    throw UsageError(
        std::format("a preference pair takes two rows of one micro-batch, so the micro-batch size ({}) and "
                    "the consumed samples ({}) must be even",
                    rows, options.consumed_samples));
  }
  return {rows, options.grid.place_of(options.rank).dp, options.grid.sizes().dp};
}

const index::SetRequest& choose_set(const BatchOptions& options, const index::Job& job) {
  if (options.consumed_samples < 0 || options.consumed_samples > index::kMaxTokens) {
    throw UsageError(
        std::format("the consumed samples must be from 0 to 2^52, not {}", options.consumed_samples));
  }
  std::vector<const index::SetRequest*> sets;
  for (const index::SetRequest& set : job.sets) {
    // Of the phases of training, the last that has begun.
    if (set.split == options.split && set.first_sample <= options.consumed_samples) sets.push_back(&set);
  }
  if (const index::SetRequest& first = job.sets.front(); sets.empty() && first.split == options.split) {
    throw UsageError(
        std::format("sample {} is before sample {}, where the run was changed. To read it, give the flags "
                    "and the state that the run had then",
                    options.consumed_samples, first.first_sample));
  }
  if (sets.empty()) throw UsageError(std::format("the job has no {} data", name_of(options.split)));
  if (options.split != Split::kValid && options.validation_set != 0)
    throw UsageError("--validation-set needs the valid split");
  if (options.split != Split::kValid) return *sets.back();
  if (options.validation_set < 0 || std::cmp_greater_equal(options.validation_set, sets.size())) {
    throw UsageError(std::format("--validation-set {}: the job has {}, counted from 0",
                                 options.validation_set, sets.size()));
  }
  return *sets[options.validation_set];
}

Schedule::Schedule(const BatchOptions& options, const index::SetRequest& set)
    : set_(set),
      consumed_(options.consumed_samples),
      keeps_partial_step_(is_full_validation(options) || set.epochs),
      microbatch_multiple_(std::max(options.microbatch_multiple, 1)) {
  const index::StepSizes sizes =
      set.history ? index::step_sizes_of(options.data, set) : step_sizes_of(options);
  const Rows rows = rows_of(options);
  microbatch_samples_ = rows.count * rows.dp_size;
  // A partial step that ended an earlier run of fewer epochs counts as a step.
  first_step_ = set.epochs ? sizes.steps_before(consumed_) : sizes.steps_before(consumed_ + 1) - 1;
  // Megatron drops a last step that goes past --train-samples, except under a schedule.
  const bool scheduled = options.split == Split::kTrain && !options.data.step_batch_size_schedule.empty();
  const std::int64_t end =
      set.first_sample + (options.to_end_of_data ? std::nullopt : set.samples).value_or(index::kMaxTokens);
  stretches_ = sizes.between(consumed_, scheduled ? end : end - sizes.last() + 1);
  for (const Stretch& stretch : stretches_) {
    if (stretch.step_samples % microbatch_samples_ == 0) continue;
    throw UsageError(std::format(
        "the global batch size {} is not a multiple of the micro-batch size {} x the data-parallel size {}",
        stretch.step_samples, rows.count, rows.dp_size));
  }
}

void Schedule::limit_to(std::int64_t set_samples) {
  if (set_.epochs) end_ = std::max(set_samples, consumed_);
  for (Stretch& stretch : stretches_) {
    const std::int64_t left = set_.first_sample + set_samples - stretch.first_sample +
                              (keeps_partial_step_ ? stretch.step_samples - 1 : 0);
    stretch.steps = std::clamp<std::int64_t>(left / stretch.step_samples, 0, stretch.steps);
  }
}

std::int64_t Schedule::steps() const {
  std::int64_t steps = 0;
  for (const Stretch& stretch : stretches_) steps += stretch.steps;
  return steps;
}

std::int64_t Schedule::microbatches_before(std::int64_t steps) const {
  const std::int64_t last = steps - 1;
  return last < 0 ? 0 : (consumed_after(last) - consumed_) / microbatch_samples_ + step(last).microbatches;
}

std::int64_t Schedule::consumed_after(std::int64_t steps) const {
  std::int64_t consumed = consumed_;
  for (const Stretch& stretch : stretches_) {
    consumed += std::min(steps, stretch.steps) * stretch.step_samples;
    steps -= std::min(steps, stretch.steps);
  }
  return std::min(consumed, end_);
}

Step Schedule::step(std::int64_t index) const {
  const std::int64_t start = consumed_after(index);
  const std::int64_t samples = consumed_after(index + 1) - start;
  std::int64_t microbatches = (samples + microbatch_samples_ - 1) / microbatch_samples_;
  if (start + samples == end_) {
    // Virtual pipeline stages take micro-batches in groups, but a partial step never has more than a whole
    // one.
    const auto stretch =
        std::ranges::find_if(stretches_, [&](const Stretch& each) { return start < each.end_sample(); });
    const std::int64_t whole = stretch == stretches_.end() ? 0 : stretch->step_samples / microbatch_samples_;
    microbatches = std::min(
        (microbatches + microbatch_multiple_ - 1) / microbatch_multiple_ * microbatch_multiple_, whole);
  }
  return {first_step_ + index, start - set_.first_sample, samples, microbatches};
}

std::pair<Step, std::int64_t> Schedule::step_of_microbatch(std::int64_t index) const {
  const std::int64_t sample = consumed_ + index * microbatch_samples_;
  std::int64_t steps = 0;
  for (const Stretch& stretch : stretches_) {
    steps +=
        std::clamp<std::int64_t>((sample - stretch.first_sample) / stretch.step_samples, 0, stretch.steps);
  }
  const Step found = step(steps);
  return {found, (sample - set_.first_sample - found.first_sample) / microbatch_samples_};
}

}  // namespace batch
}  // namespace dcp
