// How many samples each step takes: a constant, or Megatron's --step-batch-size-schedule.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dcp::index {

class StepSizes {
 public:
  // Steps of one size, one after another.
  struct Stretch {
    std::int64_t first_sample = 0;
    std::int64_t step_samples = 0;
    std::int64_t steps = 0;

    std::int64_t end_sample() const { return first_sample + steps * step_samples; }
  };

  explicit StepSizes(std::int64_t constant = 1) : entries_{{0, constant}} {}
  // "0:768 250B:1536": from that many tokens on, that many samples.
  StepSizes(const std::string& schedule, std::int64_t seq_length);

  // The same sizes, in a run that has taken `step` steps of any size to reach `sample`.
  StepSizes from(std::int64_t sample, std::int64_t step) const;

  std::int64_t last() const { return entries_.back().step_samples; }
  // The steps from `consumed` samples on that start before sample `end`.
  std::vector<Stretch> between(std::int64_t consumed, std::int64_t end) const;
  // The steps from the start of a run that start before sample `end`.
  std::int64_t steps_before(std::int64_t end) const;
  std::int64_t samples_before(std::int64_t step) const;

 private:
  struct Entry {
    std::int64_t from_sample;
    std::int64_t step_samples;
  };

  std::vector<Entry> entries_;
  std::int64_t first_sample_ = 0;
  std::int64_t first_step_ = 0;
};

// Keeps token counts exact in doubles, and far from overflow.
inline constexpr std::int64_t kMaxTokens = std::int64_t{1} << 52;

}  // namespace dcp::index
