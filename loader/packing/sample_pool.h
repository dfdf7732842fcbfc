// The samples that are still to be placed. A sample is named by its place in the order of falling length.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace dcp::packing {

class SamplePool {
 public:
  // `lengths` must outlive the pool and its copies.
  explicit SamplePool(std::span<const std::int32_t> lengths)
      : lengths_(lengths), words_(lengths.size() / 64 + 1, ~std::uint64_t{0}) {}

  // Stands for no sample. Its bit is always set, which ends every scan.
  int end() const { return static_cast<int>(lengths_.size()); }
  bool empty() const { return first_ == end(); }
  int longest() const { return first_; }
  std::int32_t length(int sample) const { return lengths_[sample]; }

  // The first sample from `sample` on that is still here.
  int next(int sample) const {
    std::size_t word = sample / 64;
    if (const std::uint64_t rest = words_[word] >> (sample % 64)) return sample + std::countr_zero(rest);
    while (words_[++word] == 0) {
    }
    return static_cast<int>(word * 64) + std::countr_zero(words_[word]);
  }

  int longest_up_to(std::int64_t limit) const {
    if (empty() || limit < lengths_.back()) return end();
    if (lengths_[first_] <= limit) return first_;
    // A binary search without branches, which would be mispredicted half of the time.
    int too_long = first_;
    for (int count = end() - first_; count > 1; count -= count / 2) {
      too_long += lengths_[too_long + count / 2] > limit ? count / 2 : 0;
    }
    return next(too_long + 1);
  }

  void take(int sample) {
    words_[sample / 64] &= ~(std::uint64_t{1} << (sample % 64));
    if (sample == first_) first_ = next(sample);
  }
  void put_back(int sample) {
    words_[sample / 64] |= std::uint64_t{1} << (sample % 64);
    if (sample < first_) first_ = sample;
  }

  bool operator==(const SamplePool& other) const { return words_ == other.words_; }

 private:
  std::span<const std::int32_t> lengths_;
  std::vector<std::uint64_t> words_;
  int first_ = 0;
};

}  // namespace dcp::packing
