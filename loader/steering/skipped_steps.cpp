#include "steering/skipped_steps.h"

#include <algorithm>
#include <charconv>
#include <format>

#include "dcp/error.h"

namespace dcp {

StepRange StepRange::parse(std::string_view text) {
  const auto number = [&](std::string_view digits) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size()) {
      throw UsageError(std::format(
          "--skip-steps: \"{}\" is not a step or a range of steps, such as 120 or 120-135", text));
    }
    return value;
  };
  const std::size_t dash = text.find('-');
  const StepRange range = {number(text.substr(0, dash)),
                           number(dash == std::string_view::npos ? text : text.substr(dash + 1))};
  batch::check_step_ranges(std::span(&range, 1));
  return range;
}

namespace batch {

void check_step_ranges(std::span<const StepRange> ranges) {
  for (const auto& [first, last] : ranges) {
    if (first < 0 || last < first) {
      throw UsageError(std::format(
          "--skip-steps: there are no steps from {} to {}. Steps count from 0, and the lower one comes first",
          first, last));
    }
  }
}

KeptNumbers::KeptNumbers(std::int64_t count, std::vector<StepRange> skipped) : size_(count) {
  std::ranges::sort(skipped, {}, &StepRange::first);
  std::int64_t done = 0;
  for (const StepRange& range : skipped) {
    const std::int64_t first = std::max(range.first, done);
    const std::int64_t end = std::min(range.last, count - 1) + 1;
    if (first >= end) continue;
    const std::int64_t shift = count - size_;
    gaps_.push_back({first - shift, shift + end - first});
    size_ -= end - first;
    done = end;
  }
}

std::int64_t KeptNumbers::operator[](std::int64_t index) const {
  const auto after = std::ranges::upper_bound(gaps_, index, {}, &Gap::index);
  return after == gaps_.begin() ? index : index + std::prev(after)->shift;
}

}  // namespace batch
}  // namespace dcp
