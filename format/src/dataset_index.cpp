#include "dcp/dataset_index.h"

#include <fmt/core.h>

#include "dcp/error.h"
#include "format/src/idx_layout.h"

namespace dcp {
namespace {

File open_idx(const std::string& prefix) {
  try {
    return File::open(prefix + ".idx");
  } catch (const Error& error) {
    if (!prefix.ends_with(".bin") && !prefix.ends_with(".idx")) throw;
    throw Error(fmt::format("{}. Name a dataset without its extension: {}", error.what(),
                            prefix.substr(0, prefix.size() - 4)));
  }
}

}  // namespace

using idx::fail_damaged;

void idx::fail_damaged(const std::string& prefix, const std::string& cause) {
  throw Error(fmt::format("{}.idx: {}. The file is damaged: copy or preprocess it again", prefix, cause));
}

DatasetIndex::DatasetIndex(const std::string& prefix) : prefix_(prefix) {
  const File file = open_idx(prefix);
  status_ = file.status();
  file_ = MappedFile(file);
  if (idx::is_legacy(file_.bytes())) {
    converted_ = std::make_shared<std::vector<std::byte>>(idx::convert_legacy(prefix, file_.bytes()));
  }
  read_layout(converted_ ? std::span(*converted_) : file_.bytes());
}

void DatasetIndex::read_layout(std::span<const std::byte> all) {
  idx::Header header;
  if (all.size() < sizeof(header)) {
    fail_damaged(prefix_,
                 fmt::format("it has {} bytes, but its header needs {}", all.size(), sizeof(header)));
  }
  std::memcpy(&header, all.data(), sizeof(header));
  if (header.magic != idx::kMagic) {
    throw Error(fmt::format("{}.idx: not a Megatron index: it does not start with MMIDIDX", prefix_));
  }
  if (const std::uint64_t version = header.version; version != idx::kVersion) {
    throw Error(fmt::format("{}.idx: the index has version {}, and only version 1 exists", prefix_, version));
  }
  const std::optional<DType> dtype = dtype_with_code(header.dtype);
  if (!dtype) fail_damaged(prefix_, fmt::format("its dtype code {} is unknown", int{header.dtype}));
  dtype_ = *dtype;

  const std::uint64_t sequences = header.sequences;
  const std::uint64_t bounds = header.bounds;
  constexpr std::uint64_t kMostEntries = std::uint64_t{1} << 56;  // Keeps the sizes below from overflowing.
  if (sequences > kMostEntries || bounds > kMostEntries || bounds == 0) {
    fail_damaged(prefix_, fmt::format("it claims {} sequences and {} document bounds", sequences, bounds));
  }
  if (all.size() != header.modes_at() && all.size() != header.modes_at() + sequences) {
    fail_damaged(prefix_, fmt::format("it has {} bytes, but its {} sequences and {} documents need {}",
                                      all.size(), sequences, bounds - 1, header.modes_at()));
  }
  lengths_ = PackedArray<std::int32_t>(all.subspan(sizeof(header), sequences * sizeof(std::int32_t)));
  offsets_bytes_ =
      PackedArray<std::int64_t>(all.subspan(header.offsets_at(), sequences * sizeof(std::int64_t)));
  document_bounds_ =
      PackedArray<std::int64_t>(all.subspan(header.bounds_at(), bounds * sizeof(std::int64_t)));
  modes_ = PackedArray<std::int8_t>(all.subspan(header.modes_at()));

  // The last bound may fall short: Megatron's builder allows sequences that no document closes.
  if (document_bounds_[0] != 0 || static_cast<std::uint64_t>(document_bounds_[bounds - 1]) > sequences) {
    fail_damaged(prefix_, fmt::format("its document bounds run from {} to {}, not from 0 to {}",
                                      document_bounds_[0], document_bounds_[bounds - 1], sequences));
  }
  if (sequences == 0) return;
  const std::int64_t last_offset = offsets_bytes_[sequences - 1];
  const std::int32_t last_length = lengths_[sequences - 1];
  if (last_offset < 0 || last_length < 0) fail_damaged(prefix_, "its last offset or length is negative");
  bin_bytes_ = static_cast<std::uint64_t>(last_offset) + last_length * size_of(dtype_);
}

std::uint64_t DatasetIndex::locate(std::uint64_t sequence, std::uint64_t first, std::uint64_t count) const {
  if (sequence >= sequence_count()) {
    throw Error(fmt::format("{}: there is no sequence {}; it has {}", prefix_, sequence, sequence_count()));
  }
  const std::int64_t offset = offsets_bytes_[sequence];
  const std::int64_t length = lengths_[sequence];
  const std::size_t width = size_of(dtype_);
  if (offset < 0 || length < 0 || static_cast<std::uint64_t>(offset) + length * width > bin_bytes_) {
    fail_damaged(prefix_, fmt::format("sequence {} has {} tokens at byte {}, outside the {} bytes of data",
                                      sequence, length, offset, bin_bytes_));
  }
  if (first > static_cast<std::uint64_t>(length) || count > length - first) {
    throw Error(fmt::format("{}: sequence {} has {} tokens, so {} cannot be read from token {}", prefix_,
                            sequence, length, count, first));
  }
  return offset + first * width;
}

}  // namespace dcp
