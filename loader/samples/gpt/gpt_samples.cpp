#include "samples/gpt/gpt_samples.h"
#include "samples/gpt/gpt_kind.h"

#include <algorithm>
#include <array>

namespace dcp::batch {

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
  sequences_.resize(last_document - first_document + 1);
  dataset.document_index.read(first_document, std::span(sequences_));

  const OpenFile<CheckedReader>& idx = dataset.idx;
  const std::uint64_t lengths_at = IdxLayout::lengths_at();
  const std::uint64_t offsets_at = dataset.layout.offsets_at();
  const std::size_t width = size_of(dataset.layout.dtype);
  for (const std::int64_t sequence : sequences_) {
    idx->prefetch(lengths_at + static_cast<std::uint64_t>(sequence) * sizeof(std::int32_t));
    idx->prefetch(offsets_at + static_cast<std::uint64_t>(sequence) * sizeof(std::int64_t));
  }
  extents_.clear();
  std::int64_t total = 0;
  for (std::size_t i = 0; i < sequences_.size(); ++i) {
    const auto sequence = static_cast<std::uint64_t>(sequences_[i]);
    if (sequence >= dataset.layout.sequences) fail_damaged(dataset, sample);
    const std::int64_t length = idx.at<std::int32_t>(lengths_at + sequence * sizeof(std::int32_t));
    const std::int64_t begin = i == 0 ? first_offset : 0;
    const std::int64_t end = i + 1 == sequences_.size() ? last_offset + 1 : length;
    if (begin < 0 || begin > end || end > length) fail_damaged(dataset, sample);
    const auto offset_bytes =
        idx.at<std::uint64_t>(offsets_at + sequence * sizeof(std::int64_t)) + begin * width;
    extents_.push_back({offset_bytes, end - begin});
    total += end - begin;
  }
  for (const Extent& extent : extents_) dataset.bin->prefetch(extent.offset_bytes);
  const std::int64_t whole = set_.job->options.seq_length + 1;
  const bool may_be_partial =
      index::keeps_partial_sample(*set_.job, set_.set) && last_document + 1 == documents;
  if (total > whole || (total < whole && !may_be_partial)) fail_damaged(dataset, sample);
}

template <typename Token>
void GptSampleCursor::gather(std::int64_t first, std::span<Token> out) const {
  const OpenDataset& dataset = cursor_.dataset();
  const std::size_t width = size_of(dataset.layout.dtype);
  for (const Extent& extent : extents_) {
    const std::int64_t skipped = std::min(first, extent.tokens);
    const std::size_t count = std::min<std::size_t>(extent.tokens - skipped, out.size());
    if (count > 0) read_tokens(dataset, extent.offset_bytes + skipped * width, out.first(count));
    first -= skipped;
    out = out.subspan(count);
  }
  std::ranges::fill(out, static_cast<Token>(set_.rules.mask.pad_id));
}

template void GptSampleCursor::gather(std::int64_t, std::span<std::uint16_t>) const;
template void GptSampleCursor::gather(std::int64_t, std::span<std::int32_t>) const;

}  // namespace dcp::batch
