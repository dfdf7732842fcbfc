#include "continuation/blend_lookup.h"

#include <algorithm>
#include <array>

#include "dcp/error.h"

namespace dcp::index {

StoredBlend::StoredBlend(std::int64_t samples, std::vector<std::int64_t> draws, Read read)
    : samples_(samples),
      draws_(std::move(draws)),
      read_(std::move(read)),
      counts_(draws_.size()),
      found_numbers_(draws_.size(), -1),
      found_positions_(draws_.size()) {}

// Calls visit(position, source) from `from` towards `to`, in either direction, until it returns false.
template <typename Visit>
void StoredBlend::scan(std::int64_t from, std::int64_t to, const Visit& visit) const {
  std::array<std::int64_t, 1024> sources;
  const bool forwards = from < to;
  while (from != to) {
    const std::int64_t size = std::min(std::abs(to - from), std::ssize(sources));
    const std::int64_t first = forwards ? from : from - size;
    read_(0, first, std::span(sources).first(size));
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t place = forwards ? i : size - 1 - i;
      if (!visit(first + place, sources[place])) return;
    }
    from += forwards ? size : -size;
  }
}

std::int64_t StoredBlend::number_at(std::int64_t position) const {
  std::int64_t number = 0;
  read_(1, position, std::span(&number, 1));
  return number;
}

// Going backwards, the first sample that is met of each source gives that source's count.
std::vector<std::int64_t> StoredBlend::counts_before(std::int64_t position) const {
  position = std::min(position, samples_);
  if (draws_.empty()) return {position};
  const std::lock_guard lock(mutex_);
  const bool goes_on = position >= counted_position_;
  std::vector<std::int64_t> counts = goes_on ? counts_ : std::vector<std::int64_t>(draws_.size());
  std::vector<std::uint8_t> is_met(draws_.size());
  auto missing = std::ranges::count_if(draws_, [](std::int64_t draws) { return draws > 0; });
  scan(position, goes_on ? counted_position_ : 0, [&](std::int64_t at, std::int64_t source) {
    if (source < 0 || source >= std::ssize(draws_))
      throw Error("the blend's index names a dataset that is not in the blend. Delete this damaged cache");
    if (is_met[source] != 0) return true;
    is_met[source] = 1;
    counts[source] = number_at(at) + 1;
    return --missing > 0;
  });
  counted_position_ = position;
  return counts_ = std::move(counts);
}

// A blend spreads each source's samples evenly, so the search starts where an even spread would put the
// sample.
std::optional<std::int64_t> StoredBlend::find(std::int64_t source, std::int64_t number) const {
  if (number >= draws_[source]) return std::nullopt;
  const double share = static_cast<double>(number) / static_cast<double>(draws_[source]);
  const auto guess = static_cast<std::int64_t>(share * static_cast<double>(samples_));
  std::optional<std::int64_t> found;
  for (const std::int64_t limit : {samples_, std::int64_t{0}}) {
    scan(guess, limit, [&](std::int64_t at, std::int64_t met) {
      if (met != source) return true;
      const std::int64_t met_number = number_at(at);
      if (met_number == number) found = at;
      return limit == 0 ? met_number > number : met_number < number;
    });
    if (found) break;
  }
  return found;
}

BlendLookup::Positions StoredBlend::positions_of(std::span<const std::int64_t> numbers) const {
  if (draws_.empty()) return {numbers.front() < samples_ ? std::optional(numbers.front()) : std::nullopt};
  const std::lock_guard lock(mutex_);
  for (std::int64_t source = 0; source < std::ssize(numbers); ++source) {
    if (found_numbers_[source] == numbers[source]) continue;
    found_positions_[source] = find(source, numbers[source]);
    found_numbers_[source] = numbers[source];
  }
  return found_positions_;
}

std::vector<std::int64_t> DrawnBlend::counts_before(std::int64_t position) const {
  std::vector<std::int64_t> counts(sources_);
  draw_([&](std::span<const std::int16_t> sources) {
    for (const std::int16_t source : sources.first(std::min(position, std::ssize(sources)))) ++counts[source];
    position -= std::ssize(sources);
    return position > 0;
  });
  return counts;
}

BlendLookup::Positions DrawnBlend::positions_of(std::span<const std::int64_t> numbers) const {
  Positions positions(sources_);
  std::vector<std::int64_t> counts(sources_);
  std::int64_t position = 0;
  draw_([&](std::span<const std::int16_t> sources) {
    for (const std::int16_t source : sources) {
      if (counts[source]++ == numbers[source]) positions[source] = position;
      ++position;
    }
    return std::ranges::contains(positions, false, &std::optional<std::int64_t>::has_value);
  });
  return positions;
}

}  // namespace dcp::index
