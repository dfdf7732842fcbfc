#include "dcp/dataset_index.h"

#include <format>

#include "dcp/error.h"
#include "format/src/idx_layout.h"

namespace dcp {

using idx::fail_damaged;

DatasetIndex::DatasetIndex(const std::string& prefix) : prefix_(prefix) {
  const File file = idx::open(prefix);
  status_ = file.status();
  file_ = MappedFile(file);
  if (idx::is_legacy(file_.bytes())) {
    converted_ = std::make_shared<std::vector<std::byte>>(idx::convert_legacy(prefix, file_.bytes()));
  }
  read_layout(converted_ ? std::span(*converted_) : file_.bytes());
}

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

  // The last bound may fall short: Megatron's builder allows sequences that no document closes.
  if (document_bounds_[0] != 0 || static_cast<std::uint64_t>(document_bounds_[bounds - 1]) > sequences) {
    fail_damaged(prefix_, std::format("its document bounds run from {} to {}, not from 0 to {}",
                                      document_bounds_[0], document_bounds_[bounds - 1], sequences));
  }
  if (sequences == 0) return;
  bin_bytes_ = idx::bin_bytes(prefix_, dtype_, offsets_bytes_[sequences - 1], lengths_[sequences - 1]);
}

std::uint64_t DatasetIndex::locate(std::uint64_t sequence, std::uint64_t first, std::uint64_t count) const {
  if (sequence >= sequence_count()) {
    throw Error(std::format("{}: there is no sequence {}; it has {}", prefix_, sequence, sequence_count()));
  }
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

}  // namespace dcp
