#include "tokenizer/split/char_set.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "tokenizer/unicode/tables.h"

namespace dcp {

std::optional<CharSet> CharSet::named(std::string_view name) {
  std::optional<CharSet> all;
  for (const unicode::NamedSet& set : unicode::named_sets()) {
    if (set.name != name && (set.name.size() != 2 || set.name.substr(0, 1) != name)) continue;
    CharSet part;
    for (const unicode::Range range : set.ranges)
      part.edges_.insert(part.edges_.end(), {range.first, range.last + 1});
    all = all.value_or(CharSet()) | part;
  }
  return all;
}

bool CharSet::contains(char32_t code) const {
  return (std::ranges::upper_bound(edges_, code) - edges_.begin()) % 2 == 1;
}

CharSet CharSet::operator~() const {
  CharSet rest;
  std::ranges::set_symmetric_difference(edges_, std::array{char32_t{0}, unicode::kCodeCount},
                                        std::back_inserter(rest.edges_));
  return rest;
}

CharSet CharSet::operator|(const CharSet& other) const {
  std::vector<char32_t> candidates;
  std::ranges::set_union(edges_, other.edges_, std::back_inserter(candidates));
  CharSet both;
  for (const char32_t edge : candidates) {
    const bool inside = both.edges_.size() % 2 == 1;
    if (inside != (contains(edge) || other.contains(edge))) both.edges_.push_back(edge);
  }
  return both;
}

}  // namespace dcp
