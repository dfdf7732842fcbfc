// The sizes and names of a sample set's indices, worked out without building them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cache/megatron_names/description.h"
#include "dcp/npy.h"
#include "job/sources/source.h"
#include "samples/sample_kind.h"

namespace dcp::index {

struct SetPlan {
  const SetRequest* request = nullptr;
  std::vector<DatasetPlan> datasets;
  std::int64_t samples = 0;
  std::vector<double> shares;
  // Argonne divides the corpora's sizes in every split by their sum in training.
  std::int64_t corpus_divisor = 0;

  NpyShape dataset_index() const { return {NpyType::kInt16, static_cast<std::uint64_t>(samples)}; }
  NpyShape dataset_sample_index() const { return {NpyType::kInt64, static_cast<std::uint64_t>(samples)}; }
};

// The plan points into `set` and `sources`. If the set has a history, `histories` has each dataset's part of
// it.
SetPlan plan_set(const Job& job, const SetRequest& set, const Sources& sources, DatasetPlanner& planner,
                 std::span<const SourceHistory> histories = {});

// For each dataset, the value of SourceHistory::megatron_samples if the run begins with this set.
std::vector<std::optional<std::int64_t>> megatron_samples_of(const Job& job, const SetRequest& set);

struct SetDescriptions {
  std::vector<Description> datasets;
  std::optional<Description> blend;  // A single dataset has none.
};

// `tokenizer` comes from describe_tokenizer().
SetDescriptions describe_set(const Job& job, const SetPlan& plan, const std::string& tokenizer);

}  // namespace dcp::index
