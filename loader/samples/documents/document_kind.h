// The samples of --use-varlen-dataset: each document is one sample, and every token counts in the loss.
//
// The cache holds a table with a row for each sample as its sample index, and the bounds of best_fit's packs
// as its document index. Other kinds whose samples are rows of such a table derive from this one.
#pragma once

#include "samples/documents/document_table.h"
#include "samples/sample_kind.h"

namespace dcp::index {

class DocumentKind : public SampleKind {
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

  // Reads the lengths of the source's part of a split, and returns its samples in the dataset's order, or in
  // the order of their packs. The `seen` tokens are left out.
  DocumentTable build_table(const DataOptions& options, const Source& source, Split split,
                            std::span<const SeenRange> seen = {}) const;

 protected:
  // The first word of describe().
  virtual std::string_view name() const { return "documents"; }
  // Adds the samples of the documents in `range` to the table.
  virtual void add_samples(const DataOptions& options, const DocumentRange& range,
                           DocumentTable& table) const;
};

}  // namespace dcp::index
