// Megatron's GPT samples: the shuffled documents are joined, and cut into windows of seq_length + 1 tokens.
// The cache holds Megatron's own three arrays.
#pragma once

#include "samples/sample_kind.h"

namespace dcp::index {

class GptKind final : public SampleKind {
 public:
  Traits traits() const override;

  void check_options(const DataOptions& options) const override;
  std::string describe(const Job& job, const SetRequest& set) const override;
  void examine(const IdxFile& idx, Source& source) const override;
  std::int64_t min_tokens(const Job& job, const SetRequest& set) const override;
  std::unique_ptr<DatasetPlanner> make_planner(const Job& job, std::span<const SetRequest> sets,
                                               const Sources& sources) const override;
  std::shared_ptr<const ContinuedOrder> continue_order(const DatasetPlan& fresh, SourceHistory history,
                                                       const SampleLayout& layout) const override;

  void check_opened(batch::PinnedDataset& dataset) const override;
  void choose_special_ids(const BatchOptions& options, batch::TokenRules& rules) const override;
  batch::Encoding encoding(const Job& job, const SetRequest& set, const Record& record) const override;
  std::vector<batch::CompactBatch> gather_step(const batch::OpenedSet& set, const batch::RankView& view,
                                               const batch::Step& step) const override;
  batch::CompactBatch gather_microbatch(const batch::OpenedSet& set, const batch::RankView& view,
                                        const batch::Step& step, std::int64_t microbatch) const override;
  batch::CompactBatch gather_sample(const batch::OpenedSet& set, const batch::RankView& view,
                                    std::int64_t sample) const override;
  std::vector<batch::Extent> extents_of(const batch::OpenedSet& set, std::int64_t sample) const override;
  std::vector<std::int32_t> lengths_of_step(const batch::OpenedSet& set, const batch::RankView& view,
                                            const batch::Step& step) const override;

  std::vector<std::int64_t> samples_with(const batch::OpenedSet& set, const batch::OpenDataset& dataset,
                                         std::span<const batch::Extent> extents) const override;
  std::vector<batch::HeldExtent> held_extents(const batch::OpenedSet& set,
                                              std::span<const batch::RankView> views, const batch::Step& step,
                                              std::span<const std::int64_t> samples) const override;
};

// Whether the set ends with the tokens that are too few for a whole sample, padded.
inline bool keeps_partial_sample(const Job& job, const SetRequest& set) {
  return set.split == Split::kValid && !job.options.drop_last_partial_validation_sequence;
}

}  // namespace dcp::index
