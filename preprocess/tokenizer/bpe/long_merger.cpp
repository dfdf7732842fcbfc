#include "tokenizer/bpe/long_merger.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace dcp {
namespace {

// The priority of each symbol's merge with the next, under a binary tree of maxima.
class Urgencies {
 public:
  explicit Urgencies(std::size_t size)
      : values_(size + kGroup), leaves_(std::bit_ceil(size / kGroup + 1)), tree_(2 * leaves_) {}

  void set(std::size_t place, std::int32_t priority) {
    values_[place] = priority;
    std::int32_t most = 0;
    for (std::size_t i = 0; i < kGroup; ++i) most = std::max(most, values_[place / kGroup * kGroup + i]);
    for (std::size_t node = leaves_ + place / kGroup; node > 0 && tree_[node] != most; node /= 2) {
      tree_[node] = most;
      most = std::max(most, tree_[node ^ 1]);
    }
  }

  std::int32_t highest() const { return tree_[1]; }

  std::size_t leftmost_highest() const {
    std::size_t node = 1;
    while (node < leaves_) node = 2 * node + (tree_[2 * node] == tree_[1] ? 0 : 1);
    std::size_t place = (node - leaves_) * kGroup;
    while (values_[place] != tree_[1]) ++place;
    return place;
  }

 private:
  static constexpr std::size_t kGroup = 16;
  std::vector<std::int32_t> values_;
  std::size_t leaves_;
  std::vector<std::int32_t> tree_;
};

}  // namespace

std::size_t merge_long_word(const MergeTable& table, std::span<std::int32_t> ids) {
  // A merge leaves a gap of negative values. Both of its ends hold minus its length, to step over it.
  const auto after = [&](std::size_t place) {
    return place + 1 < ids.size() && ids[place + 1] < 0 ? place + 1 - ids[place + 1] : place + 1;
  };
  const auto before = [&](std::size_t place) {
    return ids[place - 1] < 0 ? place - 1 + ids[place - 1] : place - 1;
  };

  Urgencies urgencies(ids.size());
  for (std::size_t i = 0; i + 1 < ids.size(); ++i) urgencies.set(i, table.priority(ids[i], ids[i + 1]));
  while (urgencies.highest() > 0) {
    const std::size_t left = urgencies.leftmost_highest();
    const std::size_t right = after(left);
    const std::size_t next = after(right);
    ids[left] = table.result(ids[left], ids[right], urgencies.highest()).id;
    ids[left + 1] = ids[right] = ids[next - 1] = -static_cast<std::int32_t>(next - left - 1);
    urgencies.set(right, 0);
    urgencies.set(left, next < ids.size() ? table.priority(ids[left], ids[next]) : 0);
    if (left > 0) urgencies.set(before(left), table.priority(ids[before(left)], ids[left]));
  }
  return std::remove_if(ids.begin(), ids.end(), [](std::int32_t id) { return id < 0; }) - ids.begin();
}

}  // namespace dcp
