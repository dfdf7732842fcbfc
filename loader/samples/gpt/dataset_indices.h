// Plans and builds one dataset's document, sample and shuffle indices, equal to Megatron's.
#pragma once

#include <cstdint>
#include <optional>

#include "samples/dataset_plan.h"

namespace dcp::index {

// Plans enough whole epochs for `samples`, or one epoch without it. The part must have tokens. With
// `repeats`, the shuffle index lists the same samples that many times, each time in another order.
DatasetPlan plan_gpt_dataset(const SplitPart& part, std::int64_t seq_length,
                             std::optional<std::int64_t> samples, bool keeps_partial_sample = false,
                             std::int64_t repeats = 1);

}  // namespace dcp::index
