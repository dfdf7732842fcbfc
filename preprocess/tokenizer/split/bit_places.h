// Turns the set bits of a mask into numbers.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace dcp {

// For each mask of eight bits, this lists the places of those that are set.
inline constexpr auto kBitPlaces = [] {
  std::array<std::array<std::uint8_t, 8>, 256> places{};
  for (unsigned mask = 0; mask < places.size(); ++mask) {
    for (unsigned bits = mask, i = 0; bits != 0; bits &= bits - 1) places[mask][i++] = std::countr_zero(bits);
  }
  return places;
}();

}  // namespace dcp
