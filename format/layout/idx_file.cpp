#include "dcp/idx_file.h"

#include <algorithm>

#include "dcp/error.h"
#include "layout/idx_layout.h"

namespace dcp {
namespace {

template <typename T>
T read_value(const File& file, std::uint64_t offset_bytes) {
  T value{};
  file.read_at(offset_bytes, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

}  // namespace

std::uint64_t IdxLayout::lengths_at() { return sizeof(idx::Header); }

std::uint64_t IdxLayout::offsets_at() const { return idx::Header{.sequences = sequences}.offsets_at(); }

IdxFile::IdxFile(const std::string& prefix) : file_(idx::open(prefix)), status_(file_.status()) {
  std::vector<std::byte> start(std::min<std::uint64_t>(sizeof(idx::Header), status_.size_bytes));
  file_.read_at(0, start);
  if (idx::is_legacy(start))
    throw Error(prefix + ".idx: training cannot read the older TNTIDX layout. Convert it with dcp-merge");
  const idx::Header header = idx::checked_header(prefix, start, status_.size_bytes);
  layout_ = {.dtype = static_cast<DType>(header.dtype),
             .sequences = header.sequences,
             .document_bounds = header.bounds};
  if (header.sequences == 0) return;
  layout_.bin_bytes = idx::bin_bytes(
      prefix, layout_.dtype, read_value<std::int64_t>(file_, header.bounds_at() - sizeof(std::int64_t)),
      read_value<std::int32_t>(file_, header.offsets_at() - sizeof(std::int32_t)));
}

std::int64_t IdxFile::tokens_before(std::uint64_t sequence) const {
  const std::uint64_t offset_bytes =
      sequence < layout_.sequences
          ? read_value<std::uint64_t>(file_, layout_.offsets_at() + sequence * sizeof(std::int64_t))
          : layout_.bin_bytes;
  return static_cast<std::int64_t>(std::min(offset_bytes, layout_.bin_bytes) / size_of(layout_.dtype));
}

}  // namespace dcp
