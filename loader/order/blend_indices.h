// Builds a blend's two indices: for each sample, its dataset and its number within that dataset.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "cache/output_file.h"
#include "order/plan.h"

namespace dcp::index {

// The most memory that write_blend_indices() holds at once.
std::uint64_t memory_to_build(const SetPlan& plan);

// Returns how many samples the blend takes from each dataset.
std::vector<std::int64_t> write_blend_indices(const Job& job, const SetPlan& plan, OutputFile& dataset_index,
                                              OutputFile& dataset_sample_index);

// Passes the datasets of the blend's samples to `visit`, a chunk at a time, until it returns false.
void visit_blend(const Job& job, const SetPlan& plan,
                 const std::function<bool(std::span<const std::int16_t>)>& visit);

// Throws if the blend would read past the end of a dataset, and says what surplus it needs.
void check_draws(const SetPlan& plan, std::span<const std::int64_t> draws);

}  // namespace dcp::index
