#include "job/step_sizes.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <format>
#include <sstream>

#include "dcp/error.h"

namespace dcp::index {
namespace {

[[noreturn]] void refuse(const std::string& cause) {
  throw UsageError("--step-batch-size-schedule: " + cause +
                   ". Write it as \"0:768 250B:1536\", in tokens and samples");
}

// As Megatron reads it: a float, perhaps times K, M, B or T, cut to a whole number.
std::int64_t parse_amount(std::string_view text) {
  const std::string_view whole = text;
  double scale = 1;
  if (const std::size_t suffix =
          text.empty() ? 4 : std::string_view("kmbt").find(static_cast<char>(text.back() | 0x20));
      suffix < 4) {
    for (std::size_t i = 0; i <= suffix; ++i) scale *= 1000;
    text.remove_suffix(1);
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() ||
      !(value >= 0 && value * scale <= kMaxTokens)) {
    refuse(std::format("\"{}\" is not a number in range", whole));
  }
  return static_cast<std::int64_t>(value * scale);
}

}  // namespace

StepSizes::StepSizes(const std::string& schedule, std::int64_t seq_length) {
  std::istringstream words(boost::replace_all_copy(schedule, ",", " "));
  for (std::string word; words >> word;) {
    const std::size_t colon = word.find(':');
    if (colon == std::string::npos) refuse(std::format("\"{}\" has no colon", word));
    entries_.push_back(
        {parse_amount(word.substr(0, colon)) / seq_length, parse_amount(word.substr(colon + 1))});
    if (entries_.back().step_samples < 1 || entries_.back().step_samples > INT32_MAX) {
      refuse(std::format("the batch size in \"{}\" is not from 1 to {}", word, INT32_MAX));
    }
  }
  std::ranges::sort(entries_, {}, &Entry::from_sample);
  if (entries_.empty() || entries_.front().from_sample != 0) refuse("it must start at 0");
  if (std::ranges::adjacent_find(entries_, {}, &Entry::from_sample) != entries_.end()) {
    refuse("two entries start at the same sample");
  }
}

StepSizes StepSizes::from(std::int64_t sample, std::int64_t step) const {
  StepSizes later = *this;
  later.first_sample_ = sample;
  later.first_step_ = step;
  return later;
}

std::vector<StepSizes::Stretch> StepSizes::between(std::int64_t consumed, std::int64_t end) const {
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const std::int64_t until = i + 1 < entries_.size() ? std::min(entries_[i + 1].from_sample, end) : end;
    if (consumed >= until) continue;
    const std::int64_t size = entries_[i].step_samples;
    consumed =
        stretches.emplace_back(Stretch{consumed, size, (until - consumed + size - 1) / size}).end_sample();
  }
  return stretches;
}

std::int64_t StepSizes::steps_before(std::int64_t end) const {
  std::int64_t steps = first_step_;
  for (const Stretch& stretch : between(first_sample_, end)) steps += stretch.steps;
  return steps;
}

std::int64_t StepSizes::samples_before(std::int64_t step) const {
  if (step < first_step_) {
    throw UsageError(
        std::format("step {} is before step {}, where the run was changed. To read it, give the flags and "
                    "the state that the run had then",
                    step, first_step_));
  }
  step -= first_step_;
  for (const Stretch& stretch : between(first_sample_, kMaxTokens)) {
    if (step <= stretch.steps) return stretch.first_sample + step * stretch.step_samples;
    step -= stretch.steps;
  }
  throw UsageError("the job asks for more than 2^52 tokens; check the iterations and batch sizes");
}

}  // namespace dcp::index
