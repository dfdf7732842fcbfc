#include "order/blender.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "job/weights.h"

namespace dcp::index {
namespace {

struct Order {
  std::vector<std::int16_t> datasets;
  std::vector<std::int64_t> samples;
  std::vector<std::int64_t> counts;

  bool operator==(const Order&) const = default;
};

// The rule as Megatron states it.
Order by_definition(const std::vector<double>& weights, const std::vector<std::int64_t>& limits, int size) {
  Order order{{}, {}, std::vector<std::int64_t>(weights.size())};
  const double* weight = weights.data();
  const std::int64_t* limit = limits.empty() ? nullptr : limits.data();
  std::int64_t* taken = order.counts.data();
  for (int i = 0; i < size; ++i) {
    std::size_t winner = 0;
    double top = -INFINITY;
    for (std::size_t d = 0, count = weights.size(); d < count; ++d) {
      const double error = weight[d] * (i > 0 ? i : 1) - static_cast<double>(taken[d]);
      if (error > top && (limit == nullptr || taken[d] < limit[d])) {
        top = error;
        winner = d;
      }
    }
    order.datasets.push_back(static_cast<std::int16_t>(winner));
    order.samples.push_back(taken[winner]++);
  }
  return order;
}

// On every instruction set that this processor has, and in pieces of random size.
void expect_same_order(const std::vector<double>& weights, const std::vector<std::int64_t>& limits,
                       int size) {
  const Order expected = by_definition(weights, limits, size);
  std::mt19937 random(size);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Blender blender(weights, limits);
    Order order{std::vector<std::int16_t>(size), std::vector<std::int64_t>(size), {}};
    for (int done = 0, count = 0; done < size; done += count) {
      count = std::min<int>(size - done, random() % 4 == 0 ? random() % 3 : random() % 9000);
      blender.draw(std::span(order.datasets).subspan(done, count),
                   std::span(order.samples).subspan(done, count));
    }
    order.counts = blender.counts();
    EXPECT_TRUE(order == expected) << weights.size() << " datasets on " << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Blender, FollowsTheRuleForAnyWeights) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit;
  const std::vector<std::function<double()>> kinds = {
      [&] { return unit(random); },
      [&] { return std::exp(30 * unit(random)); },
      [&] { return 1.0; },
      [&] { return 1 + unit(random) * 1e-4; },
      [&] { return 1 + static_cast<double>(random() % 200) * 0x1p-52; },  // Apart by rounding alone.
      [&] { return static_cast<double>(1 + random() % 70); },  // Exact ties between unequal weights.
      [&] { return static_cast<double>(1 + random() % 3) + unit(random) * 1e-6; },
  };
  for (const auto& kind : kinds) {
    for (const int count : {1, 2, 8, 9, 33, 48, 49, 130, 900}) {
      std::vector<double> weights(count);
      std::ranges::generate(weights, kind);
      expect_same_order(normalized(weights), {}, count > 200 ? 6000 : 12000);
    }
  }
}

TEST(Blender, SpendsEachDatasetExactly) {
  std::mt19937 random(2);
  for (const int count : {1, 3, 20, 60, 400}) {
    for (const int most : {2, 12000 / count}) {
      std::vector<std::int64_t> sizes(count);
      std::ranges::generate(sizes, [&] { return 1 + random() % most; });
      expect_same_order(normalized(std::vector<double>(sizes.begin(), sizes.end())), sizes,
                        std::ranges::fold_left(sizes, std::int64_t{0}, std::plus()));
    }
  }
}

TEST(Blender, NumbersTheLastDatasetThatMegatronAllows) {
  constexpr int kCount = 32766;
  Order order{std::vector<std::int16_t>(kCount), std::vector<std::int64_t>(kCount), {}};
  Blender(std::vector<double>(kCount, 1.0 / kCount)).draw(order.datasets, order.samples);
  EXPECT_EQ(order.datasets.back(), kCount - 1);
}

}  // namespace
}  // namespace dcp::index
