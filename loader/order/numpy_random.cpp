#include "order/numpy_random.h"

#include <bit>

namespace dcp::index {
namespace {

constexpr std::size_t kTwisterLag = 397;

std::uint32_t twisted(std::uint32_t word, std::uint32_t next, std::uint32_t lagged) {
  const std::uint32_t joined = (word & 0x80000000U) | (next & 0x7FFFFFFFU);
  return lagged ^ joined >> 1 ^ ((0U - (joined & 1U)) & 0x9908B0DFU);
}

std::uint32_t tempered(std::uint32_t word) {
  word ^= word >> 11;
  word ^= word << 7 & 0x9D2C5680U;
  word ^= word << 15 & 0xEFC60000U;
  return word ^ word >> 18;
}

}  // namespace

NumpyRandom::NumpyRandom(std::uint32_t seed) {
  for (std::uint32_t i = 0; i < kWords; ++i) {
    state_[i] = seed;
    seed = 1812433253U * (seed ^ seed >> 30) + i + 1;
  }
}

// The compiler turns these loops into vector code. The libraries' generators give out one word at a time,
// which took twice as long as the shuffle's swaps.
void NumpyRandom::refill() {
  constexpr std::size_t kWrap = kWords - kTwisterLag;
  for (std::size_t i = 0; i < kWrap; ++i)
    state_[i] = twisted(state_[i], state_[i + 1], state_[i + kTwisterLag]);
  for (std::size_t i = kWrap; i < kWords - 1; ++i)
    state_[i] = twisted(state_[i], state_[i + 1], state_[i - kWrap]);
  state_.back() = twisted(state_.back(), state_.front(), state_[kTwisterLag - 1]);
  for (std::size_t i = 0; i < kWords; ++i) words_[i] = tempered(state_[i]);
  used_ = 0;
}

std::uint64_t NumpyRandom::next_word() {
  if (used_ == kWords) refill();
  return words_[used_++];
}

// NumPy masks a draw to the bits of the bound, and draws again if it is too large.
void NumpyRandom::draw_targets(std::uint64_t most, std::span<std::uint64_t> out) {
  const std::uint64_t last_bound = most - out.size();
  for (std::uint64_t bound = most; bound > last_bound;) {
    const std::uint64_t mask = ~std::uint64_t{0} >> std::countl_zero(bound);
    const auto offer = [&](std::uint64_t draw) {
      out[most - bound] = draw & mask;
      bound -= (draw & mask) <= bound ? 1 : 0;  // A branch here would be mispredicted a third of the time.
    };
    if (mask >> 32 != 0) {
      const std::uint64_t high = next_word();
      offer(high << 32 | next_word());
      continue;
    }
    if (used_ == kWords) refill();
    // So few words can neither overfill `out` nor bring the bound down to a shorter mask.
    const std::size_t count = std::min(kWords - used_, bound - std::max(last_bound, mask / 2));
    for (const std::uint32_t word : std::span(words_).subspan(used_, count)) offer(word);
    used_ += count;
  }
}

}  // namespace dcp::index
