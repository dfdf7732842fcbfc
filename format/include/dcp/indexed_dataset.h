// The reader of Megatron's MMapIndexedDataset: PREFIX.idx and PREFIX.bin (see docs/reference/formats.md).
//
// Opening takes constant time: it checks the header and both file sizes. Each read checks its own range,
// and the block checksums of what it reads, if the dataset has them.
// A dataset is an immutable value that may be copied, shared between threads and used after a fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dcp/checked_reader.h"
#include "dcp/dataset_index.h"

namespace dcp {

// Throws unless PREFIX.bin, which has `actual_bytes`, is as long as its .idx says.
void check_bin_size(const std::string& prefix, std::uint64_t actual_bytes, std::uint64_t described_bytes);

// Opens the .bin file of an index. Throws if the two files do not belong together.
File open_bin(const DatasetIndex& index);

class IndexedDataset {
 public:
  explicit IndexedDataset(const std::string& prefix, Access access = Access::kMapped);
  explicit IndexedDataset(DatasetIndex index, Access access = Access::kMapped);

  const DatasetIndex& index() const { return index_; }

  // Where a sequence lies in the .bin file.
  struct Place {
    std::uint64_t offset_bytes = 0;
    std::uint64_t tokens = 0;
  };

  // Checks a sequence's entries in the index, and prefetches its first tokens.
  Place find(std::uint64_t sequence) const;
  // Fills `out` from token `first` of a place that find() gave. This saves checking the index a second time.
  void read(const Place& place, std::uint64_t first, std::span<std::byte> out) const;
  // Copies stored tokens of one sequence, from token `first` on, until `out` is full.
  void read(std::uint64_t sequence, std::uint64_t first, std::span<std::byte> out) const;
  // These methods return a whole sequence or a whole document, converted to 64-bit integers.
  std::vector<std::int64_t> sequence(std::uint64_t sequence) const;
  std::vector<std::int64_t> document(std::uint64_t document) const;

 private:
  DatasetIndex index_;
  CheckedReader bin_;
};

}  // namespace dcp
