#include "loader/batch/gpt_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "dcp/error.h"

namespace dcp::batch {
namespace {

[[noreturn]] void fail_damaged(const OpenDataset& dataset, std::int64_t sample) {
  throw Error(
      fmt::format("{}: sample {} does not fit the .idx file, so it or the index cache is damaged. Run "
                  "dcp-inspect --verify, "
                  "and delete the cache",
                  *dataset.prefix, sample));
}

template <typename Token>
void read_tokens(const OpenDataset& dataset, std::uint64_t offset_bytes, std::span<Token> out) {
  if (is_dtype<Token>(dataset.layout.dtype))
    return dataset.bin->read(offset_bytes, std::as_writable_bytes(out));
  visit_dtype(dataset.layout.dtype, [&]<typename Stored>(Stored) {
    if constexpr (std::is_integral_v<Stored>) {
      std::vector<Stored> stored(out.size());
      dataset.bin->read(offset_bytes, std::as_writable_bytes(std::span(stored)));
      if (!std::ranges::all_of(stored, [](Stored id) { return std::in_range<Token>(id); })) {
        throw Error(fmt::format("{}.bin: an id after byte {} does not fit in 32 bits", *dataset.prefix,
                                offset_bytes));
      }
      std::ranges::copy(stored, out.begin());
    }
  });
}

}  // namespace

void GptSampleCursor::seek(std::int64_t sample) {
  const std::vector<NpyArray>& blend = files_.blend();
  const std::int64_t number = blend.empty() ? 0 : blend[0].at(sample);
  if (number != dataset_number_) {
    dataset_ = {};  // Its descriptors may be needed.
    dataset_number_ = -1;
    dataset_ = files_.open(number);
    dataset_number_ = number;
  }
  find_extents(dataset_.shuffle_index->at(blend.empty() ? sample : blend[1].at(sample)));
}

void GptSampleCursor::find_extents(std::int64_t sample) {
  std::array<std::int64_t, 4> rows{};
  dataset_.sample_index->read(2 * sample, rows);
  const auto [first_document, first_offset, last_document, last_offset] = rows;
  const auto documents = static_cast<std::int64_t>(dataset_.document_index->shape().rows);
  if (first_document < 0 || last_document < first_document || last_document >= documents) {
    fail_damaged(dataset_, sample);
  }
  sequences_.resize(last_document - first_document + 1);
  dataset_.document_index->read(first_document, sequences_);

  const FileReader& idx = *dataset_.idx;
  const std::uint64_t lengths_at = IdxLayout::lengths_at();
  const std::uint64_t offsets_at = dataset_.layout.offsets_at();
  const std::size_t width = size_of(dataset_.layout.dtype);
  extents_.clear();
  std::int64_t total = 0;
  for (std::size_t i = 0; i < sequences_.size(); ++i) {
    const auto sequence = static_cast<std::uint64_t>(sequences_[i]);
    if (sequence >= dataset_.layout.sequences) fail_damaged(dataset_, sample);
    const std::int64_t length = idx.read<std::int32_t>(lengths_at + sequence * sizeof(std::int32_t));
    const std::int64_t begin = i == 0 ? first_offset : 0;
    const std::int64_t end = i + 1 == sequences_.size() ? last_offset + 1 : length;
    if (begin < 0 || begin > end || end > length) fail_damaged(dataset_, sample);
    const auto offset_bytes =
        idx.read<std::uint64_t>(offsets_at + sequence * sizeof(std::int64_t)) + begin * width;
    dataset_.bin->prefetch(offset_bytes);
    extents_.push_back({offset_bytes, end - begin});
    total += end - begin;
  }
  if (total != seq_length_ + 1) fail_damaged(dataset_, sample);
}

template <typename Token>
void GptSampleCursor::gather(std::int64_t first, std::span<Token> out) const {
  const std::size_t width = size_of(dataset_.layout.dtype);
  for (const Extent& extent : extents_) {
    const std::int64_t skipped = std::min(first, extent.tokens);
    const std::size_t count = std::min<std::size_t>(extent.tokens - skipped, out.size());
    if (count > 0) read_tokens(dataset_, extent.offset_bytes + skipped * width, out.first(count));
    first -= skipped;
    out = out.subspan(count);
  }
}

template void GptSampleCursor::gather(std::int64_t, std::span<std::uint16_t>) const;
template void GptSampleCursor::gather(std::int64_t, std::span<std::int32_t>) const;

}  // namespace dcp::batch
