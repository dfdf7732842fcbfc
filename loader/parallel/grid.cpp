#include "dcp/grid.h"

#include <fmt/core.h>

#include <algorithm>

#include "dcp/error.h"

namespace dcp {

GridPlace Grid::place_of(int rank) const {
  const std::string sizes = fmt::format("tp {} x cp {} x dp {} x pp {}", tp, cp, dp, pp);
  if (std::min({tp, cp, dp, pp}) < 1) throw UsageError("each parallel size must be at least 1, not " + sizes);
  if (rank < 0 || rank / tp / cp / dp >= pp) {
    throw UsageError(fmt::format("--rank {} is outside the grid of {}; ranks count from 0", rank, sizes));
  }
  const int slower = rank / tp / cp;
  return {.dp = use_tp_pp_dp_mapping ? slower / pp : slower % dp, .cp = rank / tp % cp};
}

}  // namespace dcp
