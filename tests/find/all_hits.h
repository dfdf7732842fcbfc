// Runs a search to its end.
#pragma once

#include <ranges>
#include <vector>

#include "dcp/find.h"

namespace dcp::test {

inline std::vector<Hit> all_hits(Search& search) {
  std::vector<Hit> hits;
  while (!search.is_done()) hits.append_range(search.advance() | std::views::as_rvalue);
  return hits;
}

}  // namespace dcp::test
