#include "samples/gpt/gpt_samples.h"
#include "samples/gpt/gpt_kind.h"

#include <algorithm>
#include <array>

namespace dcp::batch {

// The document index of a continued run may hold parts of sequences. See GptIndices.
void GptSampleCursor::read_parts(std::int64_t sample, std::int64_t first_entry, std::int64_t last_entry) {
  const OpenDataset& dataset = cursor_.dataset();
  const auto size = static_cast<std::int64_t>(dataset.document_index->shape().rows);
  entries_.resize(std::min(last_entry + (set_.set.history ? 3 : 1), size) - first_entry);
  dataset.document_index.read(first_entry, std::span(entries_));
  parts_.clear();
  for (std::int64_t i = 0; i <= last_entry - first_entry; ++i) {
    if (entries_[i] >= 0) {
      parts_.push_back({entries_[i]});
      continue;
    }
    if (!set_.set.history || i + 2 >= std::ssize(entries_)) fail_damaged(dataset, sample);
    parts_.push_back({~entries_[i], entries_[i + 1], entries_[i + 2]});
    i += 2;
  }
}

void GptSampleCursor::seek(std::int64_t number) {
  const std::int64_t sample = cursor_.seek(number);
  const OpenDataset& dataset = cursor_.dataset();
  std::array<std::int64_t, 4> rows{};
  dataset.sample_index.read(2 * sample, std::span(rows));
  const auto [first_document, first_offset, last_document, last_offset] = rows;
  const auto documents = static_cast<std::int64_t>(dataset.document_index->shape().rows);
  if (first_document < 0 || last_document < first_document || last_document >= documents) {
    fail_damaged(dataset, sample);
  }
  read_parts(sample, first_document, last_document);

  const OpenFile<CheckedReader>& idx = dataset.idx;
  const std::uint64_t lengths_at = IdxLayout::lengths_at();
  const std::uint64_t offsets_at = dataset.layout.offsets_at();
  const std::size_t width = size_of(dataset.layout.dtype);
  for (const Part& part : parts_) {
    const std::int64_t sequence = part.sequence;
    idx->prefetch(lengths_at + static_cast<std::uint64_t>(sequence) * sizeof(std::int32_t));
    idx->prefetch(offsets_at + static_cast<std::uint64_t>(sequence) * sizeof(std::int64_t));
  }
  extents_.clear();
  std::int64_t total = 0;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const auto sequence = static_cast<std::uint64_t>(parts_[i].sequence);
    if (sequence >= dataset.layout.sequences) fail_damaged(dataset, sample);
    const std::int64_t length = idx.at<std::int32_t>(lengths_at + sequence * sizeof(std::int32_t));
    const std::int64_t begin = i == 0 ? first_offset : parts_[i].begin;
    const std::int64_t part_end = parts_[i].end < 0 ? length : parts_[i].end;
    const std::int64_t end = i + 1 == parts_.size() ? last_offset + 1 : part_end;
    if (begin < 0 || begin > end || end > length) fail_damaged(dataset, sample);
    const auto offset_bytes =
        idx.at<std::uint64_t>(offsets_at + sequence * sizeof(std::int64_t)) + begin * width;
    extents_.push_back({offset_bytes, end - begin});
    total += end - begin;
    // If the inputs end where a part of a sequence does, the last label is that sequence's true next token.
    if (end < length && i + 2 == parts_.size() && last_offset == parts_.back().begin) {
      ++extents_.back().tokens;
      ++total;
      break;
    }
  }
  for (const Extent& extent : extents_) dataset.bin->prefetch(extent.offset_bytes);
  const std::int64_t whole = set_.job->options.seq_length + 1;
  const bool may_be_partial =
      index::keeps_partial_sample(*set_.job, set_.set) && last_document + 1 == documents;
  if (total > whole || (total < whole && !may_be_partial)) fail_damaged(dataset, sample);
}

template <typename Token, typename Visit>
std::span<Token> GptSampleCursor::for_each_run(std::int64_t first, std::span<Token> tokens,
                                               const Visit& visit) const {
  const std::size_t width = size_of(cursor_.dataset().layout.dtype);
  for (const Extent& extent : extents_) {
    const std::int64_t skipped = std::min(first, extent.tokens);
    const std::size_t count = std::min<std::size_t>(extent.tokens - skipped, tokens.size());
    if (count > 0) visit(extent.offset_bytes + skipped * width, tokens.first(count));
    first -= skipped;
    tokens = tokens.subspan(count);
  }
  return tokens;
}

template <typename Token>
void GptSampleCursor::gather(std::int64_t first, std::span<Token> out) const {
  const auto read = [&](std::uint64_t offset_bytes, std::span<Token> run) {
    read_tokens(cursor_.dataset(), offset_bytes, run);
  };
  std::ranges::fill(for_each_run(first, out, read), static_cast<Token>(set_.rules.mask.pad_id));
}

void GptSampleCursor::mask(std::int64_t first, std::span<std::int32_t> tokens) const {
  const OpenDataset& dataset = cursor_.dataset();
  for_each_run(first, tokens, [&](std::uint64_t offset_bytes, std::span<std::int32_t> run) {
    set_.masked.mark(source(), dataset,
                     static_cast<std::int64_t>(offset_bytes / size_of(dataset.layout.dtype)), run);
  });
}

template void GptSampleCursor::gather(std::int64_t, std::span<std::uint16_t>) const;
template void GptSampleCursor::gather(std::int64_t, std::span<std::int32_t>) const;

}  // namespace dcp::batch
