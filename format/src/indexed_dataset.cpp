#include "dcp/indexed_dataset.h"

#include <fmt/core.h>

#include <algorithm>

#include "dcp/error.h"

namespace dcp {

IndexedDataset::IndexedDataset(const std::string& prefix, Access access)
    : IndexedDataset(DatasetIndex(prefix), access) {}

IndexedDataset::IndexedDataset(DatasetIndex index, Access access) : index_(std::move(index)) {
  const std::string& prefix = index_.prefix();
  File bin = File::open(prefix + ".bin");
  // Writers remove the old .idx before they touch the .bin, so an unchanged .idx vouches for the pair.
  if (file_status(prefix + ".idx") != index_.status()) {
    throw Error(fmt::format("{}: the dataset was replaced after its .idx was read; start again", prefix));
  }
  if (const std::uint64_t size_bytes = bin.status().size_bytes; size_bytes != index_.bin_bytes()) {
    throw Error(fmt::format(
        "{0}.bin: it has {1} bytes, but {0}.idx describes {2}. The file is cut or belongs to another index: "
        "copy or preprocess both again",
        prefix, size_bytes, index_.bin_bytes()));
  }
  if (access == Access::kMapped) {
    mapped_ = MappedFile(bin);
  } else {
    unmapped_ = std::make_shared<const File>(std::move(bin));
  }
}

void IndexedDataset::read(std::uint64_t sequence, std::uint64_t first, std::span<std::byte> out) const {
  const std::size_t width = size_of(index_.dtype());
  const std::uint64_t offset_bytes = index_.locate(sequence, first, (out.size() + width - 1) / width);
  if (unmapped_) {
    unmapped_->read_at(offset_bytes, out);
  } else {
    std::ranges::copy(mapped_.bytes().subspan(offset_bytes, out.size()), out.begin());
  }
}

std::vector<std::int64_t> IndexedDataset::sequence(std::uint64_t sequence) const {
  index_.locate(sequence, 0, 0);  // Checks the length before it sizes a buffer.
  return visit_dtype(index_.dtype(), [&](auto element) {
    std::vector<decltype(element)> stored(index_.lengths()[sequence]);
    read(sequence, 0, std::as_writable_bytes(std::span(stored)));
    return std::vector<std::int64_t>(stored.begin(), stored.end());
  });
}

std::vector<std::int64_t> IndexedDataset::document(std::uint64_t document) const {
  if (document >= index_.document_count()) {
    throw Error(fmt::format("{}: there is no document {}; it has {}, counted from 0", index_.prefix(),
                            document, index_.document_count()));
  }
  std::vector<std::int64_t> tokens;
  for (auto s = index_.document_bounds()[document]; s < index_.document_bounds()[document + 1]; ++s) {
    const std::vector<std::int64_t> part = sequence(s);
    tokens.insert(tokens.end(), part.begin(), part.end());
  }
  return tokens;
}

}  // namespace dcp
