#include "dcp/dataset_index.h"

#include <algorithm>
#include <format>

#include "dcp/block_checksums.h"
#include "dcp/error.h"
#include "layout/idx_layout.h"

namespace dcp {

using idx::fail_damaged;

DatasetIndex::DatasetIndex(const std::string& prefix, Checksums checksums) : prefix_(prefix) {
  const File file = idx::open(prefix);
  status_ = file.status();
  file_ = MappedFile(file);
  // The size of the .bin comes from the filesystem: one from a damaged index would disown the checksums.
  if (const auto bin = checksums == Checksums::kUse ? file_status(prefix + ".bin") : std::nullopt) {
    if (auto found = BlockChecksums::find(prefix, file_.bytes().size(), bin->size_bytes))
      checksums_ = std::make_shared<const BlockChecksums>(std::move(*found));
  }
  check_range(0, sizeof(idx::Header));
  if (idx::is_legacy(file_.bytes())) {
    check_all();
    converted_ = std::make_shared<std::vector<std::byte>>(idx::convert_legacy(prefix, file_.bytes()));
  }
  read_layout(converted_ ? std::span(*converted_) : file_.bytes());
}

void DatasetIndex::check_range(std::uint64_t offset_bytes, std::uint64_t size_bytes) const {
  if (!checksums_) return;
  constexpr std::uint64_t kBlockBytes = block_bytes_of(PairFile::kIdx);
  const std::uint64_t start = offset_bytes / kBlockBytes * kBlockBytes;
  const std::uint64_t end = (offset_bytes + size_bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  checksums_->check(PairFile::kIdx, start, bytes().subspan(start, std::min(end, bytes().size()) - start));
}

template <typename T>
void DatasetIndex::check_entries(const PackedArray<T>& array, std::uint64_t first,
                                 std::uint64_t count) const {
  // A converted index was checked whole, and its arrays are not in the file.
  if (!converted_) check_range(array.bytes().data() - bytes().data() + first * sizeof(T), count * sizeof(T));
}

void DatasetIndex::check_all() const { check_range(0, bytes().size()); }

void DatasetIndex::read_layout(std::span<const std::byte> all) {
  const idx::Header header = idx::checked_header(prefix_, all, all.size());
  const std::uint64_t sequences = header.sequences;
  const std::uint64_t bounds = header.bounds;
  dtype_ = static_cast<DType>(header.dtype);
  lengths_ = PackedArray<std::int32_t>(all.subspan(sizeof(header), sequences * sizeof(std::int32_t)));
  offsets_bytes_ =
      PackedArray<std::int64_t>(all.subspan(header.offsets_at(), sequences * sizeof(std::int64_t)));
  document_bounds_ =
      PackedArray<std::int64_t>(all.subspan(header.bounds_at(), bounds * sizeof(std::int64_t)));
  modes_ = PackedArray<std::int8_t>(all.subspan(header.modes_at()));

  check_entries(document_bounds_, 0);
  check_entries(document_bounds_, bounds - 1);
  // The last bound may fall short, which does no harm to GPT samples: they use only sequences.
  if (document_bounds_[0] != 0 || static_cast<std::uint64_t>(document_bounds_[bounds - 1]) > sequences) {
    fail_damaged(prefix_, std::format("its document bounds run from {} to {}, not from 0 to {}",
                                      document_bounds_[0], document_bounds_[bounds - 1], sequences));
  }
  if (sequences == 0) return;
  check_entries(offsets_bytes_, sequences - 1);
  check_entries(lengths_, sequences - 1);
  bin_bytes_ = idx::bin_bytes(prefix_, dtype_, offsets_bytes_[sequences - 1], lengths_[sequences - 1]);
}

std::uint64_t DatasetIndex::locate(std::uint64_t sequence, std::uint64_t first, std::uint64_t count) const {
  if (sequence >= sequence_count()) {
    throw Error(std::format("{}: there is no sequence {}; it has {}", prefix_, sequence, sequence_count()));
  }
  if (checksums_) {  // So that the waits for memory overlap.
    checksums_->prefetch(PairFile::kIdx, sizeof(idx::Header) + sequence * sizeof(std::int32_t));
    checksums_->prefetch(PairFile::kIdx, idx::Header{.sequences = sequence_count()}.offsets_at() +
                                             sequence * sizeof(std::int64_t));
  }
  check_entries(offsets_bytes_, sequence);
  check_entries(lengths_, sequence);
  const std::int64_t offset = offsets_bytes_[sequence];
  const std::int64_t length = lengths_[sequence];
  const std::size_t width = size_of(dtype_);
  if (offset < 0 || length < 0 || static_cast<std::uint64_t>(offset) + length * width > bin_bytes_) {
    fail_damaged(prefix_, std::format("sequence {} has {} tokens at byte {}, outside the {} bytes of data",
                                      sequence, length, offset, bin_bytes_));
  }
  if (first > static_cast<std::uint64_t>(length) || count > length - first) {
    throw Error(std::format("{}: sequence {} has {} tokens, so {} cannot be read from token {}", prefix_,
                            sequence, length, count, first));
  }
  return offset + first * width;
}

std::pair<std::uint64_t, std::uint64_t> DatasetIndex::ordered_bounds(std::uint64_t document) const {
  const std::int64_t begin = document_bounds_[document];
  const std::int64_t end = document_bounds_[document + 1];
  if (begin < 0 || end < begin || std::cmp_greater(end, sequence_count())) {
    fail_damaged(prefix_,
                 std::format("the bounds of document {} are out of order: from sequence {} to {} of {}",
                             document, begin, end, sequence_count()));
  }
  return {begin, end};
}

std::pair<std::uint64_t, std::uint64_t> DatasetIndex::sequences_of(std::uint64_t document) const {
  if (document >= document_count()) {
    throw Error(std::format("{}: there is no document {}; it has {}, counted from 0", prefix_, document,
                            document_count()));
  }
  check_entries(document_bounds_, document, 2);
  return ordered_bounds(document);
}

void DatasetIndex::check_document_bounds() const {
  for (std::uint64_t document = 0; document < document_count(); ++document) ordered_bounds(document);
  if (uncovered_sequences() == 0) return;
  throw Error(std::format(
      "{0}.idx: its document bounds stop at sequence {1} of {2}, so {3} sequences are in no document, and "
      "Megatron rejects it. Some merge tools leave an index so. To make each of those sequences a document, "
      "run dcp-merge --input {0} --output-prefix NEW",
      prefix_, sequence_count() - uncovered_sequences(), sequence_count(), uncovered_sequences()));
}

}  // namespace dcp
