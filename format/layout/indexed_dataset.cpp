#include "dcp/indexed_dataset.h"

#include <format>

#include "dcp/error.h"

namespace dcp {

void check_bin_size(const std::string& prefix, std::uint64_t actual_bytes, std::uint64_t described_bytes) {
  if (actual_bytes == described_bytes) return;
  throw Error(std::format(
      "{0}.bin: it has {1} bytes, but {0}.idx describes {2}. The file is cut or belongs to another index: "
      "copy or preprocess both again",
      prefix, actual_bytes, described_bytes));
}

File open_bin(const DatasetIndex& index) {
  const std::string& prefix = index.prefix();
  File bin = File::open(prefix + ".bin");
  // Writers remove the old .idx before they touch the .bin, so an unchanged .idx vouches for the pair.
  if (file_status(prefix + ".idx") != index.status()) {
    throw Error(std::format("{}: the dataset was replaced after its .idx was read; start again", prefix));
  }
  check_bin_size(prefix, bin.status().size_bytes, index.bin_bytes());
  return bin;
}

IndexedDataset::IndexedDataset(const std::string& prefix, Access access)
    : IndexedDataset(DatasetIndex(prefix), access) {}

IndexedDataset::IndexedDataset(DatasetIndex index, Access access)
    : index_(std::move(index)),
      bin_(FileReader(open_bin(index_), access), PairFile::kBin, index_.checksums()) {}

IndexedDataset::Place IndexedDataset::find(std::uint64_t sequence) const {
  // The offset is not checked yet, but a wrong one only wastes the prefetch.
  if (sequence < index_.sequence_count()) {
    __builtin_prefetch(index_.lengths().bytes().data() + sequence * sizeof(std::int32_t));
    bin_.prefetch(index_.offsets_bytes()[sequence]);
  }
  const std::uint64_t offset_bytes = index_.locate(sequence, 0, 0);
  return {offset_bytes, static_cast<std::uint64_t>(index_.lengths()[sequence])};
}

void IndexedDataset::read(const Place& place, std::uint64_t first, std::span<std::byte> out) const {
  const std::size_t width = size_of(index_.dtype());
  if (first > place.tokens || out.size() > (place.tokens - first) * width) {
    throw Error(std::format("{}: a sequence has {} tokens, so {} cannot be read from token {}",
                            index_.prefix(), place.tokens, out.size() / width, first));
  }
  bin_.read(place.offset_bytes + first * width, out);
}

void IndexedDataset::read(std::uint64_t sequence, std::uint64_t first, std::span<std::byte> out) const {
  const std::size_t width = size_of(index_.dtype());
  bin_.read(index_.locate(sequence, first, (out.size() + width - 1) / width), out);
}

std::vector<std::int64_t> IndexedDataset::sequence(std::uint64_t sequence) const {
  const Place place = find(sequence);
  return visit_dtype(index_.dtype(), [&](auto element) {
    std::vector<decltype(element)> stored(place.tokens);
    read(place, 0, std::as_writable_bytes(std::span(stored)));
    return std::vector<std::int64_t>(stored.begin(), stored.end());
  });
}

std::vector<std::int64_t> IndexedDataset::document(std::uint64_t document) const {
  const auto [begin, end] = index_.sequences_of(document);
  std::vector<std::int64_t> tokens;
  for (std::uint64_t s = begin; s < end; ++s) {
    const std::vector<std::int64_t> part = sequence(s);
    tokens.append_range(part);
  }
  return tokens;
}

}  // namespace dcp
