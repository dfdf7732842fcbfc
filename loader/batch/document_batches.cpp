#include "loader/batch/document_batches.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "dcp/error.h"
#include "loader/batch/set_cursor.h"
#include "loader/batch/stored_tokens.h"

namespace dcp::batch {
namespace {

using Documents = std::span<const LocatedDocument>;

// A sample's place in a batch. Without a document, it is all padding.
struct Placement {
  const LocatedDocument* document;
  std::vector<Slice> slices;
};

void mark_unsupervised(const OpenDataset& dataset, std::int64_t first_token, std::span<std::int32_t> tokens) {
  std::vector<std::uint8_t> flags(tokens.size());
  dataset.mask->read(first_token, std::as_writable_bytes(std::span(flags)));
  std::int32_t all = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    all |= tokens[i];
    tokens[i] |= flags[i] == 0 ? kNoLossFlag : 0;
  }
  if (all < 0 || all >= kNoLossFlag)
    throw Error(fmt::format("{}.bin: --sft needs ids from 0 to 2^30 - 1", *dataset.prefix));
}

template <typename Token>
void gather(const OpenedSet& set, const Share& share, std::span<const Placement> placements, Batch& batch) {
  const std::size_t most_tokens =
      batch.rows * batch.columns + 2 * placements.size();  // A label more for each slice.
  const auto compact = std::make_unique_for_overwrite<Token[]>(share.needs_tokens() ? most_tokens : 0);
  std::int64_t gathered = 0;
  std::vector<Segment> segments;
  SetCursor cursor(set.files);
  for (const auto& [document, slices] : placements) {
    if (document != nullptr && (batch.samples.empty() || batch.samples.back() != document->id))
      batch.samples.push_back(document->id);
    for (const Slice& slice : slices) {
      const std::int64_t left = document == nullptr ? 0 : document->sample.length - slice.first;
      const auto length = static_cast<std::int32_t>(std::clamp<std::int64_t>(left, 0, slice.length));
      segments.push_back({gathered, length, slice.length - length, slice.first});
      if (length == 0 || !share.needs_tokens()) continue;
      cursor.open(document->id.source);
      const std::span<Token> tokens(compact.get() + gathered, length + 1);
      const std::int64_t first = document->sample.first_token + slice.first;
      read_tokens(cursor.dataset(), first * size_of(cursor.dataset().layout.dtype), tokens);
      if constexpr (std::is_same_v<Token, std::int32_t>) {
        if (cursor.dataset().mask) mark_unsupervised(cursor.dataset(), first, tokens);
      }
      gathered += std::ssize(tokens);
    }
  }
  set.fill(batch, share, compact.get(), segments);
}

void fill(const OpenedSet& set, const Share& share, std::span<const Placement> placements, Batch& batch) {
  (set.fits_16_bits ? gather<std::uint16_t> : gather<std::int32_t>)(set, share, placements, batch);
}

Batch read_rows(const OpenedSet& set, const Share& share, Documents documents, std::int64_t first,
                std::int64_t rows) {
  std::vector<Placement> placements;
  for (std::int64_t i = first; i < first + rows; ++i)
    placements.push_back({i < std::ssize(documents) ? &documents[i] : nullptr, share.slices});
  Batch batch = share.empty_batch(rows);
  fill(set, share, placements, batch);
  return batch;
}

// Each sample is split over the group, and not the pack as a whole.
Batch read_pack(const OpenedSet& set, const Share& share, Documents documents, const PlanGroup& group,
                int dp_cp_rank) {
  Batch batch = share.empty_batch(1);
  batch.local_cp_size = group.cp_size;
  batch.local_cp_rank = dp_cp_rank - group.first_rank;
  batch.cu_seqlens = batch.cu_seqlens_padded = {0};
  const int parts = share.whole ? 1 : group.cp_size;
  std::vector<Placement> placements;
  for (std::size_t i = 0; i < group.samples.size(); ++i) {
    const LocatedDocument& document = documents[group.samples[i]];
    const std::int32_t padded = group.padded_lengths[i];
    placements.push_back({&document, head_tail_slices(padded, parts, batch.local_cp_rank)});
    batch.cu_seqlens.push_back(batch.cu_seqlens.back() + static_cast<std::int32_t>(document.sample.length));
    batch.cu_seqlens_padded.push_back(batch.cu_seqlens_padded.back() + padded);
    batch.max_seqlen = std::max(batch.max_seqlen, padded);
  }
  batch.columns = batch.cu_seqlens_padded.back() / parts;
  fill(set, share, placements, batch);
  return batch;
}

PlanGroup stored_pack(Documents documents, std::int64_t sample, const PackingOptions& packing,
                      int dp_cp_rank) {
  PlanGroup group{dp_cp_rank / packing.cp * packing.cp, packing.cp, {}, {}};
  const auto number = [](const LocatedDocument& document) { return document.id.number; };
  for (const LocatedDocument& document : std::ranges::equal_range(documents, sample, {}, number)) {
    group.samples.push_back(static_cast<std::int32_t>(&document - documents.data()));
    group.padded_lengths.push_back(static_cast<std::int32_t>(
        padded_length(document.sample.length, packing.cp, packing.sequence_parallel_size)));
  }
  return group;
}

// Megatron's planner sees data rank 0's samples first, then rank 1's, and so on.
std::vector<LocatedDocument> in_rank_order(Documents documents, Rows rows, const Step& step) {
  std::vector<LocatedDocument> ordered;
  for (rows.dp_rank = 0; rows.dp_rank < rows.dp_size; ++rows.dp_rank) {
    for (std::int64_t microbatch = 0; microbatch < step.microbatches; ++microbatch) {
      std::ranges::copy(documents.subspan(rows.first_of(microbatch), rows.count),
                        std::back_inserter(ordered));
    }
  }
  return ordered;
}

StepTotals totals_of(Documents documents) {
  StepTotals totals;
  for (const auto& [id, sample] : documents) {
    totals.supervised_tokens += sample.supervised;
    totals.length_sum += sample.length;
    totals.squared_length_sum += sample.length * sample.length;
  }
  return totals;
}

}  // namespace

std::vector<LocatedDocument> locate_documents(const OpenedSet& set, std::int64_t first_sample,
                                              std::int64_t count) {
  std::vector<LocatedDocument> documents;
  SetCursor cursor(set.files);
  for (std::int64_t sample = first_sample; sample < std::min(first_sample + count, set.samples()); ++sample) {
    const std::int64_t item = cursor.seek(sample);
    const OpenDataset& dataset = cursor.dataset();
    std::array<std::int64_t, 2> bounds = {item, item + 1};
    if (set.job->options.best_fit) dataset.document_index->read(item, bounds);
    for (std::int64_t row = bounds[0]; row < bounds[1]; ++row) {
      std::array<std::int64_t, 3> stored{};
      dataset.sample_index->read(3 * row, stored);
      if (stored[0] < 0 || stored[1] < 1 || stored[1] > set.job->options.seq_length)
        fail_damaged(dataset, sample);
      documents.push_back({{sample, cursor.source()}, {stored[0], stored[1], stored[2]}});
    }
  }
  return documents;
}

std::vector<LocatedDocument> locate_step(const OpenedSet& set, const Rows& rows,
                                         std::optional<Scheduler> scheduler, const Step& step) {
  std::vector<LocatedDocument> documents = locate_documents(set, step.first_sample, step.samples);
  return scheduler == Scheduler::kDpBalanced ? in_rank_order(documents, rows, step) : documents;
}

std::vector<std::int32_t> lengths_of(Documents documents) {
  std::vector<std::int32_t> lengths(documents.size());
  std::ranges::transform(documents, lengths.begin(),
                         [](const LocatedDocument& each) { return each.sample.length; });
  return lengths;
}

std::vector<Batch> read_document_step(const OpenedSet& set, const Share& share, const Rows& rows,
                                      const std::optional<PackingOptions>& packing, int dp_cp_rank,
                                      const Step& step) {
  const std::vector<LocatedDocument> documents =
      locate_step(set, rows, packing ? std::optional(packing->scheduler) : std::nullopt, step);
  std::vector<Batch> batches;
  if (!packing || packing->scheduler == Scheduler::kBestFit) {
    for (std::int64_t microbatch = 0; microbatch < step.microbatches; ++microbatch) {
      const std::int64_t first = rows.first_of(microbatch);
      batches.push_back(
          packing
              ? read_pack(set, share, documents,
                          stored_pack(documents, step.first_sample + first, *packing, dp_cp_rank), dp_cp_rank)
              : read_rows(set, share, documents, first, rows.count));
    }
  } else {
    const StepPlan plan = plan_step(lengths_of(documents), *packing);
    for (std::size_t microbatch = 0; microbatch < plan.microbatches.size(); ++microbatch) {
      batches.push_back(read_pack(set, share, documents, plan.group_of(microbatch, dp_cp_rank), dp_cp_rank));
    }
  }
  const StepTotals totals = totals_of(documents);
  for (Batch& batch : batches) batch.totals = totals;
  return batches;
}

Batch read_document_sample(const OpenedSet& set, const Share& whole, std::int64_t sample) {
  const std::vector<LocatedDocument> documents = locate_documents(set, sample, 1);
  const std::optional<PackingOptions>& packing = set.job->options.best_fit;
  Batch batch = packing ? read_pack(set, whole, documents, stored_pack(documents, sample, *packing, 0), 0)
                        : read_rows(set, whole, documents, 0, 1);
  batch.totals = totals_of(documents);
  return batch;
}

}  // namespace dcp::batch
