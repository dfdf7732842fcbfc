#include "samples/pairs/pair_kind.h"

#include <algorithm>
#include <array>
#include <format>

#include "dcp/error.h"
#include "samples/chats/loss_mask_reader.h"

namespace dcp::index {
namespace {

[[noreturn]] void refuse_as_pairs(const Source& source, const std::string& cause) {
  throw Error(
      std::format("{} does not hold preference pairs: {}. Make the data with dcp-preprocess --preference",
                  source.prefix, cause));
}

}  // namespace

SampleKind::Traits PairKind::traits() const {
  Traits traits = DocumentKind::traits();
  traits.group_size = 2;
  return traits;
}

void PairKind::check_options(const DataOptions& options) const {
  if (options.overflow == Overflow::kSplit)
    throw UsageError("a preference pair cannot be split. Give --overflow truncate or drop");
  if (!options.data_file_list.empty())
    throw UsageError("--data-file-list would separate preference pairs. Give --data-path");
}

void PairKind::examine(const IdxFile& idx, Source& source) const {
  check_documents_cover_sequences(idx, source);
  const std::string mask = loss_mask_prefix(source.location) + ".bin";
  source.mask_status = file_status(mask);
  if (source.mask_status) return;
  if (source.needs_loss_mask) refuse_lost_loss_mask(source.location);
  refuse_as_pairs(source, mask + " is missing");
}

batch::Encoding PairKind::encoding(const Job&, const SetRequest&, const Record&) const {
  return batch::Encoding::kFlagged;
}

void PairKind::add_samples(const DataOptions& options, const DocumentRange& range,
                           DocumentTable& table) const {
  LossMaskReader mask(range.source, range.index);
  for (std::int64_t document = range.first; document < range.end; ++document) {
    const std::int64_t sequence = range.index.document_bounds()[document];
    if (const std::int64_t sequences = range.index.document_bounds()[document + 1] - sequence; sequences != 2)
      refuse_as_pairs(range.source, std::format("document {} has {} sequences", document, sequences));
    const auto [first, tokens] = range.extent_of(document);
    const std::int64_t chosen = range.index.lengths()[sequence];
    std::array<DocumentSample, 2> pair = {{{first, chosen - 1}, {first + chosen, tokens - chosen - 1}}};

    if (const std::int64_t longest = std::max(pair[0].length, pair[1].length); longest > options.seq_length) {
      if (options.overflow == Overflow::kError)
        refuse_long_document(options, range.source, document, longest + 1, "truncate or drop");
      ++table.counts.overflowing;
      const std::int64_t max_kept = options.overflow == Overflow::kDrop ? 0 : options.seq_length;
      for (DocumentSample& sample : pair) {
        table.counts.tokens_cut += std::max<std::int64_t>(sample.length - max_kept, 0);
        sample.length = std::min(sample.length, max_kept);
      }
      if (max_kept == 0) continue;
    }
    for (DocumentSample& sample : pair)
      sample.supervised = sample.length > 0 ? mask.count(sample.first_token + 1, sample.length) : 0;
    if (pair[0].supervised == 0 || pair[1].supervised == 0) {
      table.counts.without_labels += 2;
      continue;
    }
    table.samples.append_range(pair);
    table.tokens += pair[0].length + pair[1].length;
  }
}

}  // namespace dcp::index
