// Normalises weights with NumPy's rounding, which decides both the sample order and the cache's file names.
#pragma once

#include <span>
#include <vector>

namespace dcp::index {

// weights / numpy.sum(weights).
std::vector<double> normalized(std::span<const double> weights);

}  // namespace dcp::index
