// The reader of a dataset's .idx file (see docs/formats.md).
//
// Opening takes constant time: it checks the header and the file's size. A DatasetIndex is an immutable value
// that holds no descriptor, and may be copied, shared between threads and used after a fork.
// An index in the older TNTIDX layout is converted in memory instead.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dcp/dtype.h"
#include "dcp/file.h"

namespace dcp {

// A view of an array in an .idx file, whose 34-byte header leaves every array misaligned.
template <typename T>
class PackedArray {
 public:
  PackedArray() = default;
  explicit PackedArray(std::span<const std::byte> bytes) : bytes_(bytes) {}

  std::size_t size() const { return bytes_.size() / sizeof(T); }
  bool empty() const { return bytes_.empty(); }
  std::span<const std::byte> bytes() const { return bytes_; }
  // Unchecked.
  T operator[](std::size_t i) const {
    T value;
    std::memcpy(&value, bytes_.data() + i * sizeof(T), sizeof(T));
    return value;
  }

 private:
  std::span<const std::byte> bytes_;
};

// An .idx file alone, for work that needs lengths and no tokens.
class DatasetIndex {
 public:
  explicit DatasetIndex(const std::string& prefix);

  const std::string& prefix() const { return prefix_; }
  // Of the .idx file, when it was opened.
  const FileStatus& status() const { return status_; }
  std::span<const std::byte> bytes() const { return file_.bytes(); }

  bool is_legacy() const { return converted_ != nullptr; }

  DType dtype() const { return dtype_; }
  std::uint64_t sequence_count() const { return lengths_.size(); }
  std::uint64_t document_count() const { return document_bounds_.size() - 1; }
  // The size that the .bin file must have.
  std::uint64_t bin_bytes() const { return bin_bytes_; }
  std::uint64_t token_count() const { return bin_bytes_ / size_of(dtype_); }

  const PackedArray<std::int32_t>& lengths() const { return lengths_; }
  const PackedArray<std::int64_t>& offsets_bytes() const { return offsets_bytes_; }
  // Document d is the sequences from bounds[d] up to bounds[d + 1].
  const PackedArray<std::int64_t>& document_bounds() const { return document_bounds_; }
  // Empty unless the dataset is multimodal.
  const PackedArray<std::int8_t>& modes() const { return modes_; }

  // Where tokens [first, first + count) of a sequence start in the .bin file. Checks the whole range.
  std::uint64_t locate(std::uint64_t sequence, std::uint64_t first, std::uint64_t count) const;

 private:
  void read_layout(std::span<const std::byte> all);

  std::string prefix_;
  FileStatus status_;
  MappedFile file_;
  std::shared_ptr<const std::vector<std::byte>> converted_;
  DType dtype_ = DType::kUInt16;
  std::uint64_t bin_bytes_ = 0;
  PackedArray<std::int32_t> lengths_;
  PackedArray<std::int64_t> offsets_bytes_;
  PackedArray<std::int64_t> document_bounds_;
  PackedArray<std::int8_t> modes_;
};

}  // namespace dcp
