// What it takes to find many values in a cached index array in one pass.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "dcp/npy.h"
#include "files/pooled_file.h"

namespace dcp::batch {

inline void sort_and_deduplicate(auto& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

// A set that rejects most other numbers with a single look at a table.
class NumberSet {
 public:
  explicit NumberSet(std::vector<std::int64_t> numbers = {}) : numbers_(std::move(numbers)) {
    sort_and_deduplicate(numbers_);
    filter_.resize(std::bit_ceil(2 * numbers_.size()));
    for (const std::int64_t number : numbers_) filter_[word_of(number)] |= bit_of(number);
  }

  const std::vector<std::int64_t>& numbers() const { return numbers_; }
  bool contains(std::int64_t number) const {
    return (filter_[word_of(number)] & bit_of(number)) != 0 && std::ranges::binary_search(numbers_, number);
  }

 private:
  std::size_t word_of(std::uint64_t number) const { return number / 64 & (filter_.size() - 1); }
  static std::uint64_t bit_of(std::uint64_t number) { return std::uint64_t{1} << number % 64; }

  std::vector<std::int64_t> numbers_;
  std::vector<std::uint64_t> filter_;
};

// Calls visit(row, values) with each row of an array that has `kColumns` columns.
template <std::int64_t kColumns = 1, typename Visit>
void for_each_row(const OpenFile<NpyArray>& array, const Visit& visit) {
  constexpr std::int64_t kBlockRows = 1024;
  std::array<std::int64_t, kBlockRows * kColumns> block;
  const auto rows = static_cast<std::int64_t>(array->shape().rows);
  for (std::int64_t first = 0; first < rows; first += kBlockRows) {
    const std::int64_t count = std::min(kBlockRows, rows - first);
    array.read(first * kColumns, std::span(block).first(count * kColumns));
    for (std::int64_t i = 0; i < count; ++i) visit(first + i, &block[i * kColumns]);
  }
}

// Returns the first number below `count` for which `is_before` is false, or else `count`.
template <typename IsBefore>
std::int64_t first_not_before(std::int64_t count, const IsBefore& is_before) {
  const auto numbers = std::views::iota(std::int64_t{0}, count);
  return static_cast<std::int64_t>(std::ranges::partition_point(numbers, is_before) - numbers.begin());
}

}  // namespace dcp::batch
