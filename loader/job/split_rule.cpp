#include "job/split_rule.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <numeric>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "job/weights.h"

namespace dcp::index {
namespace {

// Like Megatron, takes every run of digits and points, whatever lies between them.
std::vector<double> parse_ratios(const std::string& text) {
  constexpr const char* kNumeric = ".0123456789";
  std::vector<double> ratios;
  bool valid = true;
  for (std::size_t end = 0, start = 0; (start = text.find_first_of(kNumeric, end)) != std::string::npos;) {
    end = std::min(text.find_first_not_of(kNumeric, start), text.size());
    const auto parsed = std::from_chars(text.data() + start, text.data() + end, ratios.emplace_back());
    valid = valid && parsed.ec == std::errc() && parsed.ptr == text.data() + end;
  }
  // Megatron would silently read 1e-3 as the two ratios 1 and 3.
  valid = valid && text.find_first_of("eE") == std::string::npos;
  if (!valid || ratios.size() > 3 || std::ranges::fold_left(ratios, 0.0, std::plus()) <= 0) {
    throw UsageError(std::format("--split {}: expected up to three decimal ratios, such as 98,2,0", text));
  }
  ratios.resize(3);
  return ratios;
}

// Python's round(): halves go to the even neighbour.
std::int64_t share_of(double fraction, std::int64_t count) {
  return std::llrint(fraction * static_cast<double>(count));
}

}  // namespace

SplitRule::SplitRule(std::string text, Rounding rounding) : text_(std::move(text)), rounding_(rounding) {
  std::ranges::copy(normalized(parse_ratios(text_)), shares_.begin());
  std::partial_sum(shares_.begin(), shares_.end(), bounds_.begin() + 1);
}

std::array<std::int64_t, 2> SplitRule::range(Split split, std::int64_t sequences) const {
  if (!divides()) return {0, sequences};
  if (rounding_ == Rounding::kMegatron) {
    return {share_of(lower(split), sequences), share_of(upper(split), sequences)};
  }
  // Each later split is rounded by itself, and training gets the rest.
  const std::int64_t test = std::max<std::int64_t>(sequences - share_of(shares_[2], sequences), 0);
  const std::int64_t valid = std::max<std::int64_t>(test - share_of(shares_[1], sequences), 0);
  const std::array<std::int64_t, 4> cuts = {0, valid, test, sequences};
  return {cuts.at(std::to_underlying(split)), cuts.at(std::to_underlying(split) + 1)};
}

}  // namespace dcp::index
