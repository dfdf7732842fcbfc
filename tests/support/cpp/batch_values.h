// Everything that a batch holds, as values that compare and print.
#pragma once

#include <bit>
#include <map>
#include <string>
#include <vector>

#include "dcp/batch.h"

namespace dcp::test {

using BatchValues = std::map<std::string, std::vector<std::int64_t>>;

// Leaves out `samples`, whose meaning depends on where the batch came from.
inline BatchValues values_of(const Batch& batch) {
  BatchValues values;
  const auto add = [&](const char* name, const auto& field) {
    values[name].assign(field.begin(), field.end());
  };
  add("tokens", batch.tokens);
  add("labels", batch.labels);
  add("position_ids", batch.position_ids);
  add("padding_mask", batch.padding_mask);
  add("cu_seqlens", batch.cu_seqlens);
  add("cu_seqlens_padded", batch.cu_seqlens_padded);
  for (const float weight : batch.loss_mask)
    values["loss_mask bits"].push_back(std::bit_cast<std::int32_t>(weight));
  values["place"] = {batch.step, batch.microbatch, batch.microbatches};
  values["shape"] = {batch.rows,         batch.columns,       batch.max_seqlen,
                     batch.dummy_tokens, batch.local_cp_size, batch.local_cp_rank};
  if (const auto& sums = batch.totals)
    values["totals"] = {sums->supervised_tokens, sums->length_sum, sums->squared_length_sum};
  if (const auto& sums = batch.padded_totals)
    values["padded_totals"] = {sums->length_sum, sums->squared_length_sum};
  return values;
}

inline std::vector<BatchValues> values_of(const std::vector<Batch>& step) {
  std::vector<BatchValues> values;
  values.reserve(step.size());
  for (const Batch& batch : step) values.push_back(values_of(batch));
  return values;
}

}  // namespace dcp::test
