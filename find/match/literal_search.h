// Finds every occurrence of one byte string. Vector code compares four of the pattern's bytes at each offset,
// and only the offsets that pass are compared in full.
//
// Thread safety: a LiteralSearch never changes.
#pragma once

#include <array>
#include <vector>

#include "match/match.h"

namespace dcp::finding {

class LiteralSearch {
 public:
  using Probes = std::array<std::size_t, 4>;

  // The pattern must not be empty, and must outlive the search. Its matches get `number`.
  LiteralSearch(std::string_view pattern, std::uint32_t number);

  // Appends the matches in order.
  void find(const TextRange& range, std::vector<Match>& matches) const;

 private:
  std::string_view pattern_;
  std::uint32_t number_;
  Probes probes_{};  // Offsets in the pattern.
};

}  // namespace dcp::finding
