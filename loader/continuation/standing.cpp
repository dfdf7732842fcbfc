#include "continuation/standing.h"

#include <cmath>

namespace dcp::index {
namespace {

// Takes `amount` from the front of a list of epochs. Returns how many epochs that leaves behind.
std::int64_t take_from_epochs(std::vector<std::int64_t>& sizes, std::int64_t amount) {
  std::int64_t passed = 0;
  for (; amount > sizes.front() && sizes.size() > 2; ++passed) {
    amount -= sizes.front();
    sizes.erase(sizes.begin());
  }
  const std::int64_t whole = sizes.back();
  const std::int64_t more = amount > sizes.front() ? (amount - sizes.front() + whole - 1) / whole : 0;
  sizes.front() += more * whole - amount;
  return passed + more;
}

}  // namespace

Standing Standing::after(std::int64_t samples, std::int64_t seq_length) const {
  Standing later = *this;
  if (epoch_samples.empty()) {
    later.tokens_seen += samples * seq_length;
    later.epoch += take_from_epochs(later.epoch_tokens, samples * seq_length);
    return later;
  }
  // Within an epoch, variable-length samples count with their mean length.
  const std::int64_t passed = take_from_epochs(later.epoch_samples, samples);
  const std::size_t current = passed == 0 ? 0 : 1;
  const std::int64_t left = later.epoch_samples.front();
  const double share =
      left == 0 ? 0 : static_cast<double>(left) / static_cast<double>(epoch_samples[current]);
  later.epoch_tokens.front() = std::llround(share * static_cast<double>(epoch_tokens[current]));
  later.tokens_seen += epoch_tokens.front() + passed * epoch_tokens.back() - later.epoch_tokens.front();
  later.epoch += passed;
  return later;
}

}  // namespace dcp::index
