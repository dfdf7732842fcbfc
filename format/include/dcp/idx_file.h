// IdxFile reads an .idx file without mapping it. Use it for work on thousands of datasets, where the process
// could run out of mappings. Otherwise DatasetIndex is more convenient.
//
// Thread safety: the methods may run concurrently.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "dcp/dtype.h"
#include "dcp/file.h"

namespace dcp {

// Holds enough of the header to find any sequence without reading the header again.
struct IdxLayout {
  DType dtype = DType::kUInt16;
  std::uint64_t sequences = 0;
  std::uint64_t document_bounds = 0;  // The number of documents plus 1.
  std::uint64_t bin_bytes = 0;

  // Where the arrays of 32-bit lengths and 64-bit byte offsets start in the file.
  static std::uint64_t lengths_at();
  std::uint64_t offsets_at() const;
  bool operator==(const IdxLayout&) const = default;
};

class IdxFile {
 public:
  // Takes constant time, and checks the header and the size as DatasetIndex does.
  explicit IdxFile(const std::string& prefix);

  const File& file() const { return file_; }
  const FileStatus& status() const { return status_; }
  const IdxLayout& layout() const { return layout_; }
  // Where a sequence starts in the .bin file, in tokens. One past the last sequence gives the file's end.
  std::int64_t tokens_before(std::uint64_t sequence) const;

 private:
  File file_;
  FileStatus status_;
  IdxLayout layout_;
};

}  // namespace dcp
