#include "dcp/idx_file.h"

#include "dcp/dataset_index.h"
#include "dcp/error.h"
#include "format/src/idx_layout.h"

namespace dcp {
namespace {

template <typename T>
T read_value(const File& file, std::uint64_t offset_bytes) {
  T value{};
  file.read_at(offset_bytes, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

// DatasetIndex has the words for each way in which an index can be wrong.
[[noreturn]] void explain_failure(const std::string& prefix, const std::string& otherwise) {
  const DatasetIndex index(prefix);
  throw Error(otherwise);
}

}  // namespace

std::uint64_t IdxLayout::lengths_at() { return sizeof(idx::Header); }

std::uint64_t IdxLayout::offsets_at() const { return idx::Header{.sequences = sequences}.offsets_at(); }

IdxFile::IdxFile(const std::string& prefix) {
  try {
    file_ = File::open(prefix + ".idx");
    status_ = file_.status();
    if (!read_layout()) throw Error(prefix + ".idx: the file changed while it was read; start again");
  } catch (const Error& error) {
    explain_failure(prefix, error.what());
  }
}

bool IdxFile::read_layout() {
  const auto header = read_value<idx::Header>(file_, 0);
  const std::optional<DType> dtype = dtype_with_code(header.dtype);
  const std::uint64_t size = status_.size_bytes;
  if (header.magic != idx::kMagic || header.version != idx::kVersion || !dtype || header.sequences > size ||
      header.bounds > size || header.bounds == 0 ||
      (size != header.modes_at() && size != header.modes_at() + header.sequences)) {
    return false;
  }
  layout_ = {.dtype = *dtype, .sequences = header.sequences, .document_bounds = header.bounds};
  if (header.sequences == 0) return true;
  const auto length = read_value<std::int32_t>(file_, header.offsets_at() - sizeof(std::int32_t));
  const auto offset = read_value<std::int64_t>(file_, header.bounds_at() - sizeof(std::int64_t));
  layout_.bin_bytes = static_cast<std::uint64_t>(offset) + length * size_of(*dtype);
  return length >= 0 && offset >= 0;
}

std::int64_t IdxFile::tokens_before(std::uint64_t sequence) const {
  const std::uint64_t offset_bytes =
      sequence < layout_.sequences
          ? read_value<std::uint64_t>(file_, layout_.offsets_at() + sequence * sizeof(std::int64_t))
          : layout_.bin_bytes;
  return static_cast<std::int64_t>(std::min(offset_bytes, layout_.bin_bytes) / size_of(layout_.dtype));
}

}  // namespace dcp
