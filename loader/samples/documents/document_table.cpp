#include "samples/documents/document_table.h"

#include <algorithm>
#include <format>
#include <optional>
#include <ranges>

#include "dcp/checked_reader.h"
#include "dcp/dataset_index.h"
#include "dcp/error.h"
#include "dcp/indexed_dataset.h"
#include "dcp/internal/joined.h"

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
namespace {

class LossMask {
 public:
  LossMask(const Source& source, const DatasetIndex& tokens) : prefix_(source.location) {
    check_loss_mask(tokens);
    File bin = File::open(loss_mask_prefix(prefix_) + ".bin");
    check_bin_size(loss_mask_prefix(prefix_), bin.status().size_bytes, tokens.token_count());
    if (source.mask_status != bin.status()) refuse_loss_mask(prefix_, "it changed while it was being read");
    flags_ = CheckedReader(FileReader(std::move(bin), Access::kMapped), PairFile::kBin,
                           DatasetIndex(loss_mask_prefix(prefix_)).checksums());
  }

  std::int64_t count(std::int64_t first_token, std::int64_t size) {
    buffer_.resize(size);
    flags_.read(first_token, std::as_writable_bytes(std::span(buffer_)));
    std::uint32_t sum = 0;
    std::uint8_t all = 0;
    for (const std::uint8_t flag : buffer_) {
      sum += flag;
      all |= flag;
    }
    if (all > 1)
      refuse_loss_mask(prefix_, std::format("a flag after byte {} is neither 0 nor 1", first_token));
    return sum;
  }

 private:
  std::string prefix_;
  CheckedReader flags_;
  std::vector<std::uint8_t> buffer_;
};

// Where a document's tokens start in the .bin file, and how many there are.
std::pair<std::int64_t, std::int64_t> extent_of(const DatasetIndex& index, std::uint64_t document) {
  const auto width = static_cast<std::int64_t>(size_of(index.dtype()));
  const std::int64_t begin = index.document_bounds()[document];
  const std::int64_t end = index.document_bounds()[document + 1];
  std::int64_t first = 0;
  std::int64_t tokens = 0;
  for (std::int64_t sequence = begin; sequence < end; ++sequence) {
    const auto at = static_cast<std::int64_t>(index.locate(sequence, 0, 0)) / width;
    if (sequence == begin) first = at;
    if (at != first + tokens) {
      throw Error(
          std::format("{}.idx: the sequences of document {} are not adjacent. The file is damaged: copy or "
                      "preprocess it again",
                      index.prefix(), document));
    }
    tokens += index.lengths()[sequence];
  }
  return {first, tokens};
}

void pack(const PackingOptions& options, DocumentTable& table) {
  std::vector<std::int32_t> lengths(table.samples.size());
  std::ranges::transform(table.samples, lengths.begin(), &DocumentSample::length);
  Packs packs = best_fit(lengths, options);
  std::vector<DocumentSample> ordered(lengths.size());
  std::ranges::transform(packs.samples, ordered.begin(), [&](std::uint32_t i) { return table.samples[i]; });
  table.samples = std::move(ordered);
  table.pack_bounds = std::move(packs.bounds);
}

}  // namespace

DocumentTable build_document_table(const DataOptions& options, const Source& source, Split split) {
  const DatasetIndex index(source.location);
  source.check_unchanged(index.status());
  index.check_all();
  index.check_document_bounds();
  std::optional<LossMask> mask;
  if (options.sft) mask.emplace(source, index);
  const auto first_document_from = [&](std::int64_t sequence) {
    const auto documents =
        std::views::iota(std::int64_t{0}, static_cast<std::int64_t>(index.document_count()));
    return std::ranges::partition_point(
               documents, [&](std::int64_t d) { return index.document_bounds()[d] < sequence; }) -
           documents.begin();
  };
  const SplitPart& part = source.part(split);
  const auto end = static_cast<std::int64_t>(first_document_from(part.first_sequence + part.sequences));

  DocumentTable table;
  for (auto document = static_cast<std::int64_t>(first_document_from(part.first_sequence)); document < end;
       ++document) {
    const auto [first, tokens] = extent_of(index, document);
    std::int64_t inputs = tokens - 1;
    if (inputs < 1) ++table.counts.without_labels;
    if (inputs > options.seq_length) {
      if (options.overflow == Overflow::kError) {
        throw Error(std::format(
            "{}: document {} has {} tokens, and a sample of --seq-length {} takes {}. Raise that, or "
            "give --overflow truncate, drop or split",
            source.prefix, document, tokens, options.seq_length, options.seq_length + 1));
      }
      ++table.counts.overflowing;
      if (options.overflow != Overflow::kSplit)
        inputs = options.overflow == Overflow::kDrop ? 0 : options.seq_length;
      table.counts.tokens_cut += tokens - 1 - inputs;
    }
    for (std::int64_t at = 0; at < inputs; at += options.seq_length) {
      const std::int64_t length = std::min(options.seq_length, inputs - at);
      const std::int64_t supervised = mask ? mask->count(first + at + 1, length) : length;
      if (supervised == 0) {
        ++table.counts.without_labels;
        continue;
      }
      table.samples.push_back({first + at, length, supervised});
      table.tokens += length;
    }
  }
  if (table.samples.size() >= UINT32_MAX)
    throw Error(source.prefix + ": it gives 2^32 samples or more; blend it in parts");
  if (table.samples.empty()) {
    throw Error(std::format(
        "{}: the {} split has no sample: {} are too long and {} have nothing to learn. Check --split, "
        "--seq-length and --overflow",
        source.prefix, name_of(split), table.counts.overflowing, table.counts.without_labels));
  }
  if (options.best_fit) pack(*options.best_fit, table);
  return table;
}

}  // namespace dcp::index
