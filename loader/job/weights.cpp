#include "job/weights.h"

#include <array>
#include <cmath>
#include <numeric>

#include "dcp/error.h"

namespace dcp::index {
namespace {

// NumPy halves an array down to blocks of 128, and sums each block in eight interleaved strands.
double pairwise_sum(std::span<const double> values) {
  constexpr std::size_t kStrands = 8;
  if (values.size() > 128) {
    const std::size_t half = values.size() / 2 / kStrands * kStrands;
    return pairwise_sum(values.first(half)) + pairwise_sum(values.subspan(half));
  }
  const std::size_t whole = values.size() / kStrands * kStrands;
  std::array<double, kStrands> s{};
  for (std::size_t i = 0; i < whole; ++i) s[i % kStrands] += values[i];
  const std::span<const double> rest = values.subspan(whole);
  return std::accumulate(rest.begin(), rest.end(),
                         ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7])));
}

}  // namespace

std::vector<double> normalized(std::span<const double> weights) {
  const double sum = pairwise_sum(weights);
  if (!std::isfinite(sum)) throw UsageError("the weights are too large to add up; scale them down");
  std::vector<double> shares(weights.begin(), weights.end());
  for (double& share : shares) share /= sum;
  return shares;
}

}  // namespace dcp::index
