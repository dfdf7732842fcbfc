// Gives exactly the permutations of NumPy's RandomState(seed).shuffle.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

namespace dcp::index {

class NumpyRandom {
 public:
  explicit NumpyRandom(std::uint32_t seed);

  // Fisher-Yates from the back. The targets do not depend on the data, so they are drawn a batch at a time
  // and fetched ahead of their swaps.
  template <typename T>
  void shuffle(std::span<T> values) {
    constexpr std::size_t kBatch = 4096;
    constexpr std::size_t kAhead = 64;
    std::array<std::uint64_t, kBatch + kAhead> targets;
    for (std::size_t left = values.size(); left > 1;) {
      const std::size_t count = std::min(kBatch, left - 1);
      draw_targets(left - 1, std::span(targets).first(count));
      std::fill_n(targets.begin() + count, kAhead, 0);
      for (std::size_t i = 0; i < kAhead; ++i) __builtin_prefetch(&values[targets[i]], 1);
      for (std::size_t i = 0; i < count; ++i) {
        __builtin_prefetch(&values[targets[i + kAhead]], 1);
        std::swap(values[--left], values[targets[i]]);
      }
    }
  }

  // Makes out[i] a uniform number from 0 to `most - i`, which must be at least 1.
  void draw_targets(std::uint64_t most, std::span<std::uint64_t> out);

 private:
  static constexpr std::size_t kWords = 624;

  // Makes the next block of the Mersenne Twister MT19937.
  void refill();
  std::uint64_t next_word();

  std::array<std::uint32_t, kWords> state_{};
  std::array<std::uint32_t, kWords> words_{};
  std::size_t used_ = kWords;
};

}  // namespace dcp::index
