// The sizes and names of a sample set's indices, worked out without building them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cache/megatron_names/description.h"
#include "dcp/npy.h"
#include "job/sources/source.h"
#include "samples/documents/table_planner.h"

namespace dcp::index {

// The document, sample and shuffle indices of one split of one dataset.
struct DatasetPlan {
  const Source* source = nullptr;
  SplitPart part;
  std::int64_t seq_length = 0;
  std::uint32_t seed = 0;
  std::int64_t epochs = 1;
  std::int64_t samples = 0;
  // Set if the last epoch is shuffled apart from the others: the samples before it.
  std::optional<std::int64_t> samples_before_last_epoch;
  std::int64_t planned_draws = 0;
  std::optional<std::int64_t> samples_requested;  // Nothing means one epoch.
  bool keeps_partial_sample = false;
  // For variable-length samples. The three indices are then its pack bounds, its rows and its shuffled items.
  std::optional<PlannedTable> documents;

  NpyShape document_index;
  NpyShape sample_index;
  NpyShape shuffle_index;

  TableSummary table_summary() const { return documents ? documents->summary : TableSummary(); }
};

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

// Enough whole epochs for `samples`, or one epoch without it. The part must have tokens.
DatasetPlan plan_dataset(const SplitPart& part, std::int64_t seq_length, std::optional<std::int64_t> samples,
                         bool keeps_partial_sample = false);

// The plan points into `set` and `sources`.
SetPlan plan_set(const Job& job, const SetRequest& set, const Sources& sources, TablePlanner& table_planner);

struct SetDescriptions {
  std::vector<Description> datasets;
  std::optional<Description> blend;  // A single dataset has none.
};

// `tokenizer` comes from describe_tokenizer().
SetDescriptions describe_set(const Job& job, const SetPlan& plan, const std::string& tokenizer);

}  // namespace dcp::index
