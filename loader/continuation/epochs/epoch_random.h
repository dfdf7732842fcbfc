// The shuffles of the epoch-by-epoch order. States depend on their results, so those must never change.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace dcp::index {

// SplitMix64. It takes no time to seed, which matters for a small source with millions of epochs.
class EpochRandom {
 public:
  EpochRandom(std::uint32_t seed, std::int64_t epoch, std::uint64_t purpose) : state_(seed) {
    state_ = next() + static_cast<std::uint64_t>(epoch);
    state_ = next() + purpose;
    state_ = next();
  }

  // Fisher-Yates from the back.
  template <typename T>
  void shuffle(std::span<T> values) {
    __extension__ using Wide = unsigned __int128;
    for (std::size_t left = values.size(); left > 1; --left)
      std::swap(values[left - 1], values[static_cast<std::size_t>(Wide{next()} * left >> 64)]);
  }

 private:
  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9E3779B97F4A7C15;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
    value = (value ^ value >> 27) * 0x94D049BB133111EB;
    return value ^ value >> 31;
  }

  std::uint64_t state_;
};

}  // namespace dcp::index
