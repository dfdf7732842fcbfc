// Builds one dataset's document, sample and shuffle indices, equal to Megatron's.
#pragma once

#include <cstdint>

#include "cache/output_file.h"
#include "order/plan.h"

namespace dcp::index {

// The most memory that write_dataset_indices() holds at once.
std::uint64_t memory_to_build(const DatasetPlan& plan);

void write_dataset_indices(const DatasetPlan& plan, OutputFile& document_index, OutputFile& sample_index,
                           OutputFile& shuffle_index);

}  // namespace dcp::index
