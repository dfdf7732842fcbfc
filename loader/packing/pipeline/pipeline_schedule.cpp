#include "packing/pipeline/pipeline_schedule.h"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "dcp/error.h"

namespace dcp::packing {

PipelineSchedule::PipelineSchedule(std::size_t microbatches, const PackingOptions& options)
    : stages_(options.pipeline.stages),
      virtual_stages_(options.pipeline.virtual_stages),
      group_size_(virtual_stages_ > 1 ? options.microbatch_multiple : 1),
      forwards_(static_cast<std::int64_t>(microbatches) * virtual_stages_),
      stage_free_(stages_),
      microbatch_ready_(microbatches) {
  constexpr std::int64_t kMaxPasses = 1 << 26;
  const std::int64_t total = 2 * forwards_ * stages_;
  if (total > kMaxPasses) {
    throw Error(
        std::format("{} micro-batches make {} passes through the pipeline, and the limit is {}. Give "
                    "--planned-pipeline-stages 1",
                    microbatches, total, kMaxPasses));
  }
  if (microbatches % group_size_ != 0) {
    throw Error(std::format("the interleaved schedule needs a multiple of {} micro-batches, not {}",
                            group_size_, microbatches));
  }

  // A micro-batch goes forward through every chunk of the model, and then back. Each stage in turn takes its
  // next passes, until it comes to a micro-batch that has not yet reached it.
  const int chunks = stages_ * virtual_stages_;
  std::vector<int> chunks_passed(microbatches);
  std::vector<std::int64_t> positions(stages_);
  passes_.reserve(total);
  while (passes() < total) {
    const std::int64_t before = passes();
    for (int stage = 0; stage < stages_; ++stage) {
      for (std::int64_t& position = positions[stage]; position < 2 * forwards_; ++position) {
        const Pass pass = pass_at(stage, position);
        const int chunk = pass.virtual_stage * stages_ + stage;
        if (chunks_passed[pass.microbatch] != (pass.is_backward ? 2 * chunks - 1 - chunk : chunk)) break;
        ++chunks_passed[pass.microbatch];
        passes_.push_back(pass);
      }
    }
    if (passes() == before) throw std::logic_error("the pipeline's stages wait for each other");
  }
}

// A stage warms up with forward passes, alternates the two kinds, and ends with backward passes.
PipelineSchedule::Pass PipelineSchedule::pass_at(int stage, std::int64_t position) const {
  const int later_stages = stages_ - 1 - stage;
  const std::int64_t warmup = std::min<std::int64_t>(
      forwards_,
      virtual_stages_ == 1 ? later_stages : 2 * later_stages + (virtual_stages_ - 1) * group_size_);
  const std::int64_t pairs = forwards_ - warmup;
  const std::int64_t after_warmup = position - warmup;
  bool is_backward = false;
  std::int64_t number = position;  // It counts the stage's passes in the same direction.
  if (after_warmup >= 2 * pairs) {
    is_backward = true;
    number = after_warmup - pairs;
  } else if (after_warmup >= 0) {
    is_backward = after_warmup % 2 == 1;
    number = after_warmup / 2 + (is_backward ? 0 : warmup);
  }
  const std::int64_t round = number / group_size_;
  const std::int64_t depth = round % virtual_stages_;
  return {
      .microbatch = static_cast<std::int32_t>(round / virtual_stages_ * group_size_ + number % group_size_),
      .stage = static_cast<std::int16_t>(stage),
      .virtual_stage = static_cast<std::int16_t>(is_backward ? virtual_stages_ - 1 - depth : depth),
      .is_backward = is_backward};
}

template <typename Visit>
void PipelineSchedule::run(std::span<const double> times, const Visit& visit) {
  const double shares[] = {1.0 / 3 / virtual_stages_, 2.0 / 3 / virtual_stages_};
  std::ranges::fill(stage_free_, 0.0);
  std::ranges::fill(microbatch_ready_, 0.0);
  for (const Pass& pass : passes_) {
    const double start = std::max(stage_free_[pass.stage], microbatch_ready_[pass.microbatch]);
    const double end = start + shares[pass.is_backward ? 1 : 0] * times[pass.microbatch];
    stage_free_[pass.stage] = microbatch_ready_[pass.microbatch] = end;
    visit(pass, start, end);
  }
}

double PipelineSchedule::step_time(std::span<const double> times) {
  run(times, [](const Pass&, double, double) {});
  return stage_free_.front();  // Every backward pass ends on the first stage.
}

std::vector<PipelinePass> PipelineSchedule::timeline(std::span<const double> times) {
  std::vector<PipelinePass> result;
  result.reserve(passes_.size());
  run(times, [&](const Pass& pass, double start, double end) {
    result.push_back({pass.stage, pass.virtual_stage, pass.microbatch, pass.is_backward, start, end});
  });
  return result;
}

}  // namespace dcp::packing
