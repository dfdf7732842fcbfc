// The reader of a dataset's .idx file (see docs/reference/formats.md).
//
// Opening takes constant time, and checks the header and the file's size. An index in the older TNTIDX layout
// is converted in memory instead. If the dataset has block checksums, locate() and sequences_of() verify the
// entries that they use. Direct access to the arrays is not verified, so call check_all() before you rely on
// them.
//
// A DatasetIndex is an immutable value that holds no descriptor, and may be copied, shared between threads
// and used after a fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dcp/dtype.h"
#include "dcp/file.h"

namespace dcp {

class BlockChecksums;

// A view of an array in an .idx file, whose 34-byte header leaves every array misaligned.
template <typename T>
class PackedArray {
 public:
  PackedArray() = default;
  explicit PackedArray(std::span<const std::byte> bytes) : bytes_(bytes) {}

  std::size_t size() const { return bytes_.size() / sizeof(T); }
  bool empty() const { return bytes_.empty(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  // The index is not bounds-checked.
  T operator[](std::size_t i) const {
    T value;
    std::memcpy(&value, bytes_.data() + i * sizeof(T), sizeof(T));
    return value;
  }

 private:
  std::span<const std::byte> bytes_;
};

// Reads only the .idx file, for work that needs the lengths but not the tokens.
class DatasetIndex {
 public:
  enum class Checksums : bool { kIgnore, kUse };

  explicit DatasetIndex(const std::string& prefix, Checksums checksums = Checksums::kUse);

  const std::string& prefix() const { return prefix_; }
  // Returns the status that the .idx file had when it was opened.
  const FileStatus& status() const { return status_; }
  std::span<const std::byte> bytes() const { return file_.bytes(); }

  // Returns null if the dataset has no checksums.
  const std::shared_ptr<const BlockChecksums>& checksums() const { return checksums_; }
  bool is_legacy() const { return converted_ != nullptr; }

  DType dtype() const { return dtype_; }
  std::uint64_t sequence_count() const { return lengths_.size(); }
  std::uint64_t document_count() const { return document_bounds_.size() - 1; }
  // Returns the number of sequences after the last document. Some merge tools write such an index, and
  // Megatron rejects it.
  std::uint64_t uncovered_sequences() const { return sequence_count() - document_bounds_[document_count()]; }
  // The size that the .bin file must have.
  std::uint64_t bin_bytes() const { return bin_bytes_; }
  std::uint64_t token_count() const { return bin_bytes_ / size_of(dtype_); }

  const PackedArray<std::int32_t>& lengths() const { return lengths_; }
  const PackedArray<std::int64_t>& offsets_bytes() const { return offsets_bytes_; }
  // Document d is the sequences from bounds[d] up to bounds[d + 1].
  const PackedArray<std::int64_t>& document_bounds() const { return document_bounds_; }
  // Empty unless the dataset is multimodal.
  const PackedArray<std::int8_t>& modes() const { return modes_; }

  // Returns the byte offset in the .bin file of tokens [first, first + count) of a sequence. Throws if the
  // range is not inside the sequence.
  std::uint64_t locate(std::uint64_t sequence, std::uint64_t first, std::uint64_t count) const;
  // Returns a document's first sequence, and the sequence after its last.
  std::pair<std::uint64_t, std::uint64_t> sequences_of(std::uint64_t document) const;

  // Checks the whole file against its block checksums, if it has them.
  void check_all() const;
  // Throws unless every sequence is in exactly one document. This reads all the bounds.
  void check_document_bounds() const;

 private:
  void read_layout(std::span<const std::byte> all);
  // Checks the blocks that hold `count` entries of an array.
  template <typename T>
  void check_entries(const PackedArray<T>& array, std::uint64_t first, std::uint64_t count = 1) const;
  void check_range(std::uint64_t offset_bytes, std::uint64_t size_bytes) const;
  std::pair<std::uint64_t, std::uint64_t> ordered_bounds(std::uint64_t document) const;

  std::string prefix_;
  FileStatus status_;
  MappedFile file_;
  std::shared_ptr<const BlockChecksums> checksums_;
  std::shared_ptr<const std::vector<std::byte>> converted_;
  DType dtype_ = DType::kUInt16;
  std::uint64_t bin_bytes_ = 0;
  PackedArray<std::int32_t> lengths_;
  PackedArray<std::int64_t> offsets_bytes_;
  PackedArray<std::int64_t> document_bounds_;
  PackedArray<std::int8_t> modes_;
};

}  // namespace dcp
