#include "order/numpy_random.h"

#include <bit>

namespace dcp::index {

// NumPy masks a draw to the bits of the bound, and draws again if it is too large.
void NumpyRandom::draw_targets(std::uint64_t most, std::span<std::uint64_t> out) {
  for (std::size_t done = 0; done < out.size();) {
    const std::uint64_t mask = ~std::uint64_t{0} >> std::countl_zero(most - done);
    const std::size_t end = std::min<std::uint64_t>(out.size(), most - mask / 2);  // Where the mask shrinks.
    while (done < end) {
      std::uint64_t draw = twister_();
      if (mask >> 32 != 0) draw = draw << 32 | twister_();
      out[done] = draw & mask;
      done += out[done] <= most - done ? 1 : 0;  // A branch here would be mispredicted a third of the time.
    }
  }
}

}  // namespace dcp::index
