// Support for the .npy files of the index cache, which hold C-ordered integer arrays of one or two
// dimensions.
//
// An NpyArray is an immutable value that may be copied, shared between threads and used after a fork.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "dcp/file_reader.h"

namespace dcp {

enum class NpyType : std::uint8_t { kInt16, kInt32, kUInt32, kInt64 };

struct NpyShape {
  NpyType type = NpyType::kInt64;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;  // This is 0 for a one-dimensional array.

  std::uint64_t element_count() const { return rows * (columns == 0 ? 1 : columns); }
  std::uint64_t element_bytes() const;
  // The bytes that numpy.save puts before the elements.
  std::string header() const;
  std::uint64_t file_bytes() const { return header().size() + element_count() * element_bytes(); }
  bool operator==(const NpyShape&) const = default;
};

class NpyArray {
 public:
  // Checks the header and the file's size.
  explicit NpyArray(File file, Access access = Access::kMapped);

  const NpyShape& shape() const { return shape_; }
  bool holds_descriptor() const { return reader_.holds_descriptor(); }

  // Elements are counted in storage order. A range past the end is an Error.
  void read(std::uint64_t first, std::span<std::int64_t> out) const;
  std::int64_t at(std::uint64_t element) const;

 private:
  std::string path_;
  NpyShape shape_;
  FileReader reader_;
};

}  // namespace dcp
