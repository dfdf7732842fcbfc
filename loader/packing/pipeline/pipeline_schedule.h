// Simulates Megatron's 1F1B and interleaved pipeline schedules.
//
// The layers are divided evenly, a backward pass takes twice as long as a forward pass, and activations move
// between stages in no time. Only correctly rounded operations are used, so every machine gets the same bits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dcp/packing.h"

namespace dcp::packing {

class PipelineSchedule {
 public:
  // `options` must have passed check_options().
  PipelineSchedule(std::size_t microbatches, const PackingOptions& options);

  std::int64_t passes() const { return std::ssize(passes_); }

  // `times` has the total time that one stage works on each micro-batch.
  double step_time(std::span<const double> times);
  std::vector<PipelinePass> timeline(std::span<const double> times);

 private:
  struct Pass {
    std::int32_t microbatch;
    std::int16_t stage;
    std::int16_t virtual_stage;
    bool is_backward;
  };

  Pass pass_at(int stage, std::int64_t position) const;
  template <typename Visit>
  void run(std::span<const double> times, const Visit& visit);

  int stages_;
  int virtual_stages_;
  int group_size_;            // The micro-batches that go through one virtual stage in a row.
  std::int64_t forwards_;     // The forward passes of one stage.
  std::vector<Pass> passes_;  // A pass comes after every pass that it waits for.
  std::vector<double> stage_free_;
  std::vector<double> microbatch_ready_;
};

}  // namespace dcp::packing
