// Answers two questions about a blend in which each source gives its samples in turn: how many it has given
// by a position, and where it gives a certain one. Thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace dcp::index {

class BlendLookup {
 public:
  using Positions = std::vector<std::optional<std::int64_t>>;

  virtual ~BlendLookup() = default;

  // For each source, its samples among the blend's first `position`.
  virtual std::vector<std::int64_t> counts_before(std::int64_t position) const = 0;
  // For each source, the position of its sample with this number. Nothing if the blend ends first.
  virtual Positions positions_of(std::span<const std::int64_t> numbers) const = 0;
};

// Looks into a cached blend. It reads only near the place in question, so it takes about the same time for a
// run of any length.
class StoredBlend final : public BlendLookup {
 public:
  // Reads from array 0, the dataset index, or from array 1, the dataset sample index.
  using Read = std::function<void(int array, std::int64_t first, std::span<std::int64_t> out)>;

  // `draws` is what the whole blend takes from each source. It is empty for a single dataset, which has no
  // arrays.
  StoredBlend(std::int64_t samples, std::vector<std::int64_t> draws, Read read);

  std::vector<std::int64_t> counts_before(std::int64_t position) const override;
  Positions positions_of(std::span<const std::int64_t> numbers) const override;
  // The position of one sample of one source, in a blend that has arrays. Nothing if the blend ends first.
  std::optional<std::int64_t> find(std::int64_t source, std::int64_t number) const;

 private:
  template <typename Visit>
  void scan(std::int64_t from, std::int64_t to, const Visit& visit) const;
  std::int64_t number_at(std::int64_t position) const;

  const std::int64_t samples_;
  const std::vector<std::int64_t> draws_;
  const Read read_;

  // The last answers are kept, since a training loop asks again a few steps later.
  mutable std::mutex mutex_;
  mutable std::int64_t counted_position_ = 0;
  mutable std::vector<std::int64_t> counts_;
  mutable std::vector<std::int64_t> found_numbers_;
  mutable Positions found_positions_;
};

// Draws the blend again for each question. It serves a dry run, which has no cache.
class DrawnBlend final : public BlendLookup {
 public:
  // Returns whether to go on.
  using Visit = std::function<bool(std::span<const std::int16_t> sources)>;

  // `draw` passes the sources of the blend's samples to its argument, a chunk at a time.
  DrawnBlend(std::size_t sources, std::function<void(const Visit&)> draw)
      : sources_(sources), draw_(std::move(draw)) {}

  std::vector<std::int64_t> counts_before(std::int64_t position) const override;
  Positions positions_of(std::span<const std::int64_t> numbers) const override;

 private:
  const std::size_t sources_;
  const std::function<void(const Visit&)> draw_;
};

}  // namespace dcp::index
