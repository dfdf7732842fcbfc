#include "samples/dataset_plan.h"

#include "cache/output_file.h"

namespace dcp::index {

void write_dataset_indices(const DatasetPlan& plan, OutputFile& document_index, OutputFile& sample_index,
                           OutputFile& shuffle_index) {
  document_index.start_array(plan.document_index);
  sample_index.start_array(plan.sample_index);
  shuffle_index.start_array(plan.shuffle_index);
  plan.write_arrays(plan, document_index, sample_index, shuffle_index);
}

}  // namespace dcp::index
