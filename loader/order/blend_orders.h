// Orders that are built on a Blender, and that have its draw() and counts().
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "order/blender.h"

namespace dcp::index {

// Takes all the samples of every dataset, and then starts again with the datasets' next epochs. Each epoch
// interleaves the datasets in the same way, so adding an epoch leaves the earlier ones as they are.
class EpochOrder {
 public:
  // `sizes` has each dataset's samples in one epoch.
  EpochOrder(std::vector<double> shares, std::vector<std::int64_t> sizes)
      : shares_(std::move(shares)), sizes_(std::move(sizes)), blender_(shares_, sizes_) {}

  void draw(std::span<std::int16_t> datasets, std::span<std::int64_t> samples) {
    while (!datasets.empty()) {
      if (drawn_ == epoch_samples_) {
        blender_ = Blender(shares_, sizes_);
        drawn_ = 0;
        ++epoch_;
      }
      const auto count = std::min<std::size_t>(datasets.size(), epoch_samples_ - drawn_);
      blender_.draw(datasets.first(count), samples.first(count));
      for (std::size_t i = 0; epoch_ > 0 && i < count; ++i) samples[i] += epoch_ * sizes_[datasets[i]];
      drawn_ += static_cast<std::int64_t>(count);
      datasets = datasets.subspan(count);
      samples = samples.subspan(count);
    }
  }

  std::vector<std::int64_t> counts() const {
    std::vector<std::int64_t> counts = blender_.counts();
    for (std::size_t i = 0; i < counts.size(); ++i) counts[i] += epoch_ * sizes_[i];
    return counts;
  }

 private:
  std::vector<double> shares_;
  std::vector<std::int64_t> sizes_;
  std::int64_t epoch_samples_ = std::ranges::fold_left(sizes_, std::int64_t{0}, std::plus());
  Blender blender_;
  std::int64_t epoch_ = 0;
  std::int64_t drawn_ = 0;  // In this epoch.
};

// Turns each draw of another order into `size` consecutive samples of one dataset, such as a preference pair.
// Only the last call of draw() may end within a group.
template <typename Order>
class GroupOrder {
 public:
  GroupOrder(Order order, int size) : order_(std::move(order)), size_(size) {}

  void draw(std::span<std::int16_t> datasets, std::span<std::int64_t> samples) {
    const std::int64_t groups = (std::ssize(datasets) + size_ - 1) / size_;
    order_.draw(datasets.first(groups), samples.first(groups));
    // Going backwards, each draw is read before its place is written.
    for (std::int64_t i = std::ssize(datasets); i-- > 0;) {
      datasets[i] = datasets[i / size_];
      samples[i] = samples[i / size_] * size_ + i % size_;
    }
  }

  std::vector<std::int64_t> counts() const {
    std::vector<std::int64_t> counts = order_.counts();
    for (std::int64_t& count : counts) count *= size_;
    return counts;
  }

 private:
  Order order_;
  int size_;
};

}  // namespace dcp::index
