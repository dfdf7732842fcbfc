#include "samples/documents/document_kind.h"

#include <format>

#include "continuation/continued_order.h"
#include "dcp/error.h"
#include "files/stored_tokens.h"
#include "locate/array_search.h"
#include "samples/documents/document_batches.h"
#include "samples/documents/table_planner.h"

namespace dcp::index {

SampleKind::Traits DocumentKind::traits() const {
  return {.cache_class = "DocumentSamples", .shuffles_each_epoch = true, .has_variable_lengths = true};
}

void DocumentKind::check_options(const DataOptions&) const {}

std::string DocumentKind::describe(const Job& job, const SetRequest&) const {
  std::string text =
      std::format("{}, overflow {}", name(), kOverflowNames.at(static_cast<int>(job.options.overflow)));
  if (const std::optional<PackingOptions>& packs = job.options.best_fit) {
    text += std::format(", best_fit packs of {} padded to multiples of {}", longest_sample(*packs),
                        padded_length(1, packs->cp, packs->sequence_parallel_size));
  }
  return text;
}

void DocumentKind::examine(const IdxFile& idx, Source& source) const {
  check_documents_cover_sequences(idx, source);
  refuse_unread_loss_mask(source);
}

// A sample needs one input and its label.
std::int64_t DocumentKind::min_tokens(const Job&, const SetRequest&) const { return 2; }

std::unique_ptr<DatasetPlanner> DocumentKind::make_planner(const Job& job, std::span<const SetRequest> sets,
                                                           const Sources& sources) const {
  return std::make_unique<TablePlanner>(*this, job, sets, sources);
}

std::shared_ptr<const ContinuedOrder> DocumentKind::continue_order(const DatasetPlan& fresh,
                                                                   SourceHistory history,
                                                                   const SampleLayout& layout) const {
  return continue_document_order(*this, fresh, std::move(history), layout);
}

DocumentTable DocumentKind::build_table(const DataOptions& options, const Source& source, Split split,
                                        std::span<const SeenRange> seen) const {
  const DatasetIndex index(source.location);
  DocumentTable table;
  DocumentRange range(source, index, split);
  range.seen = seen;
  add_samples(options, range, table);
  if (table.samples.empty() && !seen.empty()) return table;
  if (table.samples.size() >= UINT32_MAX)
    throw Error(source.prefix + ": it gives 2^32 samples or more; blend it in parts");
  if (table.samples.empty()) {
    throw Error(std::format(
        "{}: the {} split has no sample: {} are too long and {} have nothing to learn. Check --split, "
        "--seq-length and --overflow",
        source.prefix, name_of(split), table.counts.overflowing, table.counts.without_labels));
  }
  if (options.best_fit) pack_table(*options.best_fit, traits().group_size, table);
  return table;
}

void DocumentKind::add_samples(const DataOptions& options, const DocumentRange& range,
                               DocumentTable& table) const {
  add_documents(options, range, table, [](std::int64_t, std::int64_t size) { return size; });
}

void DocumentKind::check_opened(batch::PinnedDataset& dataset) const {
  dataset.check_documents_cover_sequences();
}

// Padding is known by its place in a row, so no id is special.
void DocumentKind::choose_special_ids(const BatchOptions& options, batch::TokenRules&) const {
  if (options.reset_position_ids || options.eod_mask_loss || options.dataloader_inter_document_masking) {
    throw UsageError(
        "with --sft or --use-varlen-dataset no sample crosses documents, so leave out "
        "--reset-position-ids, --eod-mask-loss and --dataloader-inter-document-masking");
  }
}

batch::Encoding DocumentKind::encoding(const Job&, const SetRequest&, const Record& record) const {
  return batch::narrowest_encoding(record);
}

std::vector<batch::CompactBatch> DocumentKind::gather_step(const batch::OpenedSet& set,
                                                           const batch::RankView& view,
                                                           const batch::Step& step) const try {
  std::vector<batch::CompactBatch> batches = batch::read_document_step(set, view, step);
  batch::number_batches(batches, step.number);
  return batches;
} catch (const Error& error) {
  throw Error(std::format("step {}: {}", step.number, error.what()));
}

batch::CompactBatch DocumentKind::gather_microbatch(const batch::OpenedSet& set, const batch::RankView& view,
                                                    const batch::Step& step, std::int64_t microbatch) const {
  return std::move(gather_step(set, view, step).at(microbatch));
}

batch::CompactBatch DocumentKind::gather_sample(const batch::OpenedSet& set, const batch::RankView& view,
                                                std::int64_t sample) const {
  return batch::read_document_sample(set, view, sample);
}

std::vector<batch::Extent> DocumentKind::extents_of(const batch::OpenedSet& set, std::int64_t sample) const {
  std::vector<batch::Extent> extents;
  for (const auto& [id, row] : batch::locate_documents(set, sample, 1)) {
    const DType dtype = set.files.record().datasets.at(id.source).layout.dtype;
    extents.push_back({row.first_token * size_of(dtype), row.length + 1});
  }
  return extents;
}

std::vector<std::int32_t> DocumentKind::lengths_of_step(const batch::OpenedSet& set,
                                                        const batch::RankView& view,
                                                        const batch::Step& step) const {
  return batch::lengths_of(batch::locate_step(set, view, step));
}

std::vector<std::int64_t> DocumentKind::samples_with(const batch::OpenedSet& set,
                                                     const batch::OpenDataset& dataset,
                                                     std::span<const batch::Extent> extents) const {
  const std::size_t width = size_of(dataset.layout.dtype);
  const auto end_of = [&](const batch::Extent& extent) {
    return extent.offset_bytes + extent.tokens * width;
  };
  std::vector<std::int64_t> samples;
  batch::for_each_row<3>(dataset.sample_index, [&](std::int64_t row, const std::int64_t* stored) {
    const batch::Extent own = {stored[0] * width, stored[1] + 1};
    const auto next = std::ranges::upper_bound(extents, own.offset_bytes, {}, end_of);
    if (next != extents.end() && next->offset_bytes < end_of(own)) samples.push_back(row);
  });
  if (!set.job->options.best_fit) return samples;
  const std::int64_t packs = static_cast<std::int64_t>(dataset.document_index->shape().rows) - 1;
  for (std::int64_t& row : samples)
    row = batch::first_not_before(
        packs, [&](std::int64_t pack) { return dataset.document_index.at(pack + 1) <= row; });
  return samples;
}

std::vector<batch::HeldExtent> DocumentKind::held_extents(const batch::OpenedSet& set,
                                                          std::span<const batch::RankView> views,
                                                          const batch::Step& step,
                                                          std::span<const std::int64_t> samples) const {
  return batch::held_document_extents(set, views, step, samples);
}

}  // namespace dcp::index
