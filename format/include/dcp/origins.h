// Tells which input file and line each document of a dataset came from. dcp-preprocess records these origins
// in PREFIX.dcp/origins, and dcp-merge carries them over (see docs/reference/formats.md).
//
// A DocumentOrigins is an immutable value that holds no descriptor, and may be copied, shared between threads
// and used after a fork.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace dcp {

struct DocumentOrigin {
  // The absolute path or URL that the input had when it was read, or a phrase such as "standard input".
  std::string file;
  // The line in the decompressed text, or the row in a Parquet file, counted from 1.
  std::uint64_t line = 0;

  bool operator==(const DocumentOrigin&) const = default;
};

std::string origins_path(const std::string& prefix);

class OriginTable;

class DocumentOrigins {
 public:
  // Knows no document's origin.
  DocumentOrigins() = default;
  // Reads and checks the whole origins file, so open each dataset once. The result is empty if the dataset
  // has no origins, or if another tool has replaced the dataset. A damaged file is an Error.
  explicit DocumentOrigins(const std::string& prefix);

  bool empty() const { return table_ == nullptr; }
  // Documents count from 0. Returns nothing if this document's origin is not recorded, as happens to a part
  // of a merged dataset. It takes logarithmic time.
  std::optional<DocumentOrigin> find(std::uint64_t document) const;

 private:
  std::shared_ptr<const OriginTable> table_;
};

}  // namespace dcp
