#include "samples/documents/document_batches.h"

#include <algorithm>
#include <array>
#include <format>
#include <numeric>
#include <ranges>

#include "dcp/error.h"
#include "files/stored_tokens.h"
#include "order/set_cursor.h"
#include "samples/documents/group_packing.h"

namespace dcp::batch {
namespace {

using Documents = std::span<const LocatedDocument>;

// A dataset without a loss mask is plain text, in which every token counts.
void mark_unsupervised(const OpenDataset& dataset, std::int64_t first_token, std::span<std::int32_t> tokens) {
  std::vector<std::uint8_t> flags(tokens.size(), 1);
  if (dataset.mask) dataset.mask.read(first_token, std::as_writable_bytes(std::span(flags)));
  std::int32_t all = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    all |= tokens[i];
    tokens[i] |= flags[i] == 0 ? kNoLossFlag : 0;
  }
  if (all < 0 || all >= kNoLossFlag)
    throw Error(std::format("{}.bin: --sft needs ids from 0 to 2^30 - 1", *dataset.prefix));
}

template <typename Token>
void gather(const OpenedSet& set, Documents documents, std::span<const Piece> pieces, CompactBatch& compact) {
  Batch& batch = compact.batch;
  Token* at = compact.reserve<Token>(batch.rows * batch.columns + pieces.size());  // A label more for each.
  SetCursor cursor(set.files);
  for (const Piece& piece : pieces) {
    Segment& segment = compact.segments.emplace_back(piece.segment);
    if (piece.sample == Piece::kNoSample) continue;
    const LocatedDocument& document = documents[piece.sample];
    if (batch.samples.empty() || batch.samples.back() != document.id) batch.samples.push_back(document.id);
    if (segment.length == 0 || !compact.fields.need_tokens()) continue;
    segment.first_byte = static_cast<std::int64_t>(compact.token_bytes);
    segment.encoding = set.encoding;
    cursor.open(document.id.source);
    const std::span<Token> tokens(at, segment.length + 1);
    const std::int64_t first = document.sample.first_token + segment.first_position;
    read_tokens(cursor.dataset(), first * size_of(cursor.dataset().layout.dtype), tokens);
    if constexpr (std::is_same_v<Token, std::int32_t>) {
      if (set.encoding == Encoding::kFlagged) mark_unsupervised(cursor.dataset(), first, tokens);
      if (!set.masked.empty()) set.masked.mark(cursor.source(), cursor.dataset(), first, tokens);
    }
    at += tokens.size();
    compact.token_bytes += tokens.size_bytes();
  }
}

void fill(const OpenedSet& set, Documents documents, std::span<const Piece> pieces, CompactBatch& compact) {
  const auto read = set.encoding == Encoding::kUInt16 ? gather<std::uint16_t> : gather<std::int32_t>;
  read(set, documents, pieces, compact);
  set.files.check_not_overwritten(compact.batch.samples);
}

std::vector<Slice> slices_of_rows(const RankView& view, Documents documents, std::int64_t first,
                                  std::int64_t rows) {
  std::int64_t longest = 1;
  for (std::int64_t i = first; i < std::min(first + rows, std::ssize(documents)); ++i)
    longest = std::max(longest, documents[i].sample.length);
  return view.narrow_slices ? view.narrow_slices(longest) : view.slices;
}

CompactBatch read_rows(const OpenedSet& set, const RankView& view, Documents documents, std::int64_t first,
                       std::int64_t rows) {
  const std::vector<Slice> slices = slices_of_rows(view, documents, first, rows);
  std::vector<Piece> pieces;
  for (auto i = static_cast<std::int32_t>(first); i < first + rows; ++i) {
    const bool exists = i < std::ssize(documents);
    for (const Slice& slice : slices)
      pieces.push_back(
          {exists ? i : Piece::kNoSample, segment_of(slice, exists ? documents[i].sample.length : 0)});
  }
  CompactBatch compact = set.empty_batch(view, rows);
  compact.batch.columns = slices.front().length * std::ssize(slices);
  fill(set, documents, pieces, compact);
  return compact;
}

std::vector<CompactBatch> read_packs(const OpenedSet& set, const RankView& view, Documents documents,
                                     const StepPlan& plan) {
  const int dp_cp_rank = view.dp_cp_rank();
  check_shape(view.shape, plan);
  const std::vector<std::int32_t> lengths = lengths_of(documents);
  const LengthSums padded_totals = padded_sums(plan);
  std::vector<CompactBatch> batches;
  for (std::size_t microbatch = 0; microbatch < plan.microbatches.size(); ++microbatch) {
    CompactBatch& compact = batches.emplace_back(set.empty_batch(view, 1));
    const PlanGroup& group = plan.group_of(microbatch, dp_cp_rank);
    fill(set, documents, lay_out_pack(group, lengths, dp_cp_rank, view.shape, compact.batch), compact);
    compact.batch.padded_totals = padded_totals;
  }
  return batches;
}

// The cache's best_fit packs, dealt to `dp` data ranks in turn. In a partial step the last ranks get empty
// packs.
StepPlan stored_plan(Documents documents, const PackingOptions& packing, int dp, std::int64_t microbatches) {
  std::vector<PlanGroup> groups;
  groups.reserve(dp);
  for (int rank = 0; rank < dp; ++rank) groups.push_back({rank * packing.cp, packing.cp, {}, {}});
  StepPlan plan;
  plan.microbatches.assign(microbatches, groups);
  for (std::int32_t i = 0; i < std::ssize(documents); ++i) {
    const auto pack = static_cast<std::size_t>(documents[i].id.number - documents.front().id.number);
    PlanGroup& group = plan.microbatches[pack / dp][pack % dp];
    group.samples.push_back(i);
    group.padded_lengths.push_back(static_cast<std::int32_t>(
        padded_length(documents[i].sample.length, packing.cp, packing.sequence_parallel_size)));
  }
  return plan;
}

StepPlan plan_packs(const OpenedSet& set, Documents documents, const PackingOptions& packing,
                    const Step& step) {
  if (packing.scheduler == Scheduler::kBestFit)
    return stored_plan(documents, packing, packing.dp, step.microbatches);
  const int group_size = set.job->samples_per_group();
  return group_size > 1 || set.set.epochs ? index::plan_groups(lengths_of(documents), group_size, packing)
                                          : plan_step(lengths_of(documents), packing);
}

// Megatron's planner sees data rank 0's samples first, then rank 1's, and so on.
std::vector<LocatedDocument> in_rank_order(Documents documents, Rows rows, const Step& step) {
  std::vector<LocatedDocument> ordered;
  for (rows.dp_rank = 0; rows.dp_rank < rows.dp_size; ++rows.dp_rank) {
    for (std::int64_t microbatch = 0; microbatch < step.microbatches; ++microbatch) {
      ordered.append_range(documents | std::views::drop(rows.first_of(microbatch)) |
                           std::views::take(rows.count));
    }
  }
  return ordered;
}

StepTotals totals_of(Documents documents) {
  StepTotals totals;
  for (const auto& [id, sample] : documents) totals.add(sample.length, sample.supervised);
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
    if (set.job->options.best_fit) dataset.document_index.read(item, std::span(bounds));
    for (std::int64_t row = bounds[0]; row < bounds[1]; ++row) {
      std::array<std::int64_t, 3> stored{};
      dataset.sample_index.read(3 * row, std::span(stored));
      if (stored[0] < 0 || stored[1] < 1 || stored[1] > set.job->options.seq_length)
        fail_damaged(dataset, sample);
      if (set.masked.covers(cursor.source(), dataset, stored[0])) stored[2] = 0;
      documents.push_back({{sample, cursor.source()}, {stored[0], stored[1], stored[2]}});
    }
  }
  return documents;
}

std::vector<LocatedDocument> locate_step(const OpenedSet& set, const RankView& view, const Step& step) {
  std::vector<LocatedDocument> documents = locate_documents(set, step.first_sample, step.samples);
  const bool by_rank = view.packing && view.packing->scheduler == Scheduler::kDpBalanced;
  return by_rank ? in_rank_order(documents, view.rows, step) : documents;
}

std::vector<std::int32_t> lengths_of(Documents documents) {
  std::vector<std::int32_t> lengths(documents.size());
  std::ranges::transform(documents, lengths.begin(),
                         [](const LocatedDocument& each) { return each.sample.length; });
  return lengths;
}

std::vector<CompactBatch> read_document_step(const OpenedSet& set, const RankView& view, const Step& step) {
  const std::vector<LocatedDocument> documents = locate_step(set, view, step);
  std::vector<CompactBatch> batches;
  if (view.packing) {
    batches = read_packs(set, view, documents, plan_packs(set, documents, *view.packing, step));
  } else {
    for (std::int64_t microbatch = 0; microbatch < step.microbatches; ++microbatch)
      batches.push_back(read_rows(set, view, documents, view.rows.first_of(microbatch), view.rows.count));
  }
  const StepTotals totals = totals_of(documents);
  for (CompactBatch& compact : batches) compact.batch.totals = totals;
  return batches;
}

std::vector<HeldExtent> held_document_extents(const OpenedSet& set, std::span<const RankView> views,
                                              const Step& step, std::span<const std::int64_t> samples) {
  const RankView& any_view = views.front();
  const std::vector<LocatedDocument> documents = locate_step(set, any_view, step);
  const auto is_wanted = [&](std::int32_t i) {
    return i != Piece::kNoSample && std::ranges::binary_search(samples, documents[i].id.number);
  };
  std::vector<HeldExtent> held;
  const auto add = [&](const LocatedDocument& document, std::int64_t rank, const Segment& segment) {
    if (segment.length == 0) return;
    const std::size_t width = size_of(set.files.record().datasets[document.id.source].layout.dtype);
    const std::uint64_t offset_bytes = (document.sample.first_token + segment.first_position) * width;
    held.push_back({document.id.source, static_cast<int>(rank), {offset_bytes, segment.length + 1}});
  };
  if (!any_view.packing) {
    const Rows& rows = any_view.rows;
    for (const std::int64_t sample : samples) {
      const std::int64_t i = sample - step.first_sample;
      for (const RankView& view : views) {
        for (const Slice& slice : slices_of_rows(view, documents, i - i % rows.count, rows.count)) {
          add(documents[i], rows.dp_rank_of(i) * view.cp_size + view.cp_rank,
              segment_of(slice, documents[i].sample.length));
        }
      }
    }
    return held;
  }
  const StepPlan plan = plan_packs(set, documents, *any_view.packing, step);
  const std::vector<std::int32_t> lengths = lengths_of(documents);
  for (const PlanGroup& group : plan.microbatches | std::views::join) {
    if (std::ranges::none_of(group.samples, is_wanted)) continue;
    for (int rank = group.first_rank; rank < group.first_rank + group.cp_size; ++rank) {
      Batch unused;
      for (const Piece& piece : lay_out_pack(group, lengths, rank, any_view.shape, unused)) {
        if (is_wanted(piece.sample)) add(documents[piece.sample], rank, piece.segment);
      }
    }
  }
  return held;
}

CompactBatch read_document_sample(const OpenedSet& set, const RankView& whole, std::int64_t sample) {
  const std::vector<LocatedDocument> documents = locate_documents(set, sample, 1);
  const std::optional<PackingOptions>& packing = set.job->options.best_fit;
  CompactBatch compact =
      packing ? std::move(read_packs(set, whole, documents, stored_plan(documents, *packing, 1, 1)).at(0))
              : read_rows(set, whole, documents, 0, 1);
  compact.batch.totals = totals_of(documents);
  return compact;
}

}  // namespace dcp::batch
