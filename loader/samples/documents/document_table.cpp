#include "samples/documents/document_table.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/joined.h"
#include "samples/documents/group_packing.h"

namespace dcp {

std::string DocumentCounts::describe(Overflow overflow) const {
  std::vector<std::string> parts;
  if (overflowing > 0 && overflow == Overflow::kSplit) {
    parts.push_back(std::format("{} documents were split", overflowing));
  } else if (overflowing > 0) {
    const char* fate = overflow == Overflow::kDrop ? "dropped" : "truncated";
    parts.push_back(std::format("{} documents were {}, losing {} tokens", overflowing, fate, tokens_cut));
  }
  if (without_labels > 0)
    parts.push_back(std::format("{} samples with no supervised token were left out", without_labels));
  return joined(parts, "; ");
}

}  // namespace dcp

namespace dcp::index {

DocumentRange::DocumentRange(const Source& given_source, const DatasetIndex& given_index, Split split)
    : source(given_source), index(given_index) {
  source.check_unchanged(index.status());
  index.check_all();
  index.check_document_bounds();
  const auto first_document_from = [&](std::int64_t sequence) {
    const auto documents =
        std::views::iota(std::int64_t{0}, static_cast<std::int64_t>(index.document_count()));
    return static_cast<std::int64_t>(
        std::ranges::partition_point(documents,
                                     [&](std::int64_t d) { return index.document_bounds()[d] < sequence; }) -
        documents.begin());
  };
  const SplitPart& part = source.part(split);
  first = first_document_from(part.first_sequence);
  end = first_document_from(part.first_sequence + part.sequences);
}

std::pair<std::int64_t, std::int64_t> DocumentRange::extent_of(std::int64_t document) const {
  const auto width = static_cast<std::int64_t>(size_of(index.dtype()));
  const std::int64_t begin = index.document_bounds()[document];
  const std::int64_t stop = index.document_bounds()[document + 1];
  std::int64_t start = 0;
  std::int64_t tokens = 0;
  for (std::int64_t sequence = begin; sequence < stop; ++sequence) {
    const auto at = static_cast<std::int64_t>(index.locate(sequence, 0, 0)) / width;
    if (sequence == begin) start = at;
    if (at != start + tokens) {
      throw Error(
          std::format("{}.idx: the sequences of document {} are not adjacent. The file is damaged: copy or "
                      "preprocess it again",
                      index.prefix(), document));
    }
    tokens += index.lengths()[sequence];
  }
  return {start, tokens};
}

void pack_table(const PackingOptions& options, int group_size, DocumentTable& table) {
  std::vector<std::int32_t> lengths(table.samples.size());
  std::ranges::transform(table.samples, lengths.begin(), &DocumentSample::length);
  const Packs packs = best_fit(group_lengths(std::move(lengths), group_size, options), options);
  std::vector<DocumentSample> ordered;
  ordered.reserve(table.samples.size());
  for (const std::size_t group : packs.samples)
    ordered.append_range(std::span(table.samples).subspan(group * group_size, group_size));
  table.samples = std::move(ordered);
  table.pack_bounds = packs.bounds;
  for (std::uint32_t& bound : table.pack_bounds) bound *= group_size;
}

void refuse_long_document(const DataOptions& options, const Source& source, std::int64_t document,
                          std::int64_t tokens, std::string_view remedies) {
  throw Error(
      std::format("{}: document {} has {} tokens, and a sample of --seq-length {} takes {}. Raise that, or "
                  "give --overflow {}",
                  source.prefix, document, tokens, options.seq_length, options.seq_length + 1, remedies));
}

void add_documents(const DataOptions& options, const DocumentRange& range, DocumentTable& table,
                   const CountSupervised& count_supervised) {
  const auto add_run = [&](std::int64_t at, std::int64_t end) {
    for (; at < end; at += options.seq_length) {
      const std::int64_t length = std::min(options.seq_length, end - at);
      const std::int64_t supervised = count_supervised(at + 1, length);
      if (supervised == 0) {
        ++table.counts.without_labels;
        continue;
      }
      table.samples.push_back({at, length, supervised});
      table.tokens += length;
    }
  };
  auto seen = range.seen.begin();
  for (std::int64_t document = range.first; document < range.end; ++document) {
    const auto [first, tokens] = range.extent_of(document);
    std::int64_t inputs = tokens - 1;
    if (inputs < 1) ++table.counts.without_labels;
    if (inputs > options.seq_length) {
      if (options.overflow == Overflow::kError)
        refuse_long_document(options, range.source, document, tokens, "truncate, drop or split");
      ++table.counts.overflowing;
      if (options.overflow != Overflow::kSplit)
        inputs = options.overflow == Overflow::kDrop ? 0 : options.seq_length;
      table.counts.tokens_cut += tokens - 1 - inputs;
    }
    // The rest of a document that was truncated has no context, so it is read only where documents are split.
    std::int64_t at = first;
    for (; seen != range.seen.end() && seen->first_token < first + tokens; ++seen) {
      if (seen->stands_for_document && options.overflow != Overflow::kSplit) inputs = 0;
      add_run(at, std::min(seen->first_token, first + inputs));
      at = seen->first_token + seen->length;
    }
    add_run(at, first + inputs);
  }
}

}  // namespace dcp::index
