// The interface of libdcp_parquet.so, the only part of dcp that links Apache Arrow. Failures are thrown as
// std::exception.
//
// Thread safety: a file belongs to one thread at a time. The batches that it gave may outlive it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dcp/internal/arrow_abi.h"

namespace dcp {

// The module reads through this, so that a Parquet file can be in any store.
struct ParquetBytes {
  std::uint64_t size_bytes = 0;
  // Fills `out`, or throws. The exception passes through the module.
  std::function<void(std::uint64_t offset_bytes, std::span<std::byte> out)> read_at;
};

class ParquetFile {
 public:
  struct RowGroup {
    std::uint64_t rows = 0;
    std::uint64_t bytes = 0;
  };

  struct Rows {
    std::uint64_t bytes = 0;      // In memory.
    bool has_dictionary = false;  // Then their texts may be far larger than that.
  };

  virtual ~ParquetFile() = default;

  virtual std::vector<RowGroup> row_groups() const = 0;
  // Only the columns that `keys` name are read, or all if a key names none.
  virtual void start_row_group(std::size_t group, const std::vector<std::string>& keys) = 0;
  // Gives at least one of the group's next rows, and stops near `enough_bytes`. The group must have
  // `most_rows` left.
  virtual Rows read_rows(std::uint64_t most_rows, std::uint64_t enough_bytes, ArrowSchema& schema,
                         ArrowArray& array) = 0;
};

}  // namespace dcp

// The number in the name changes with the interface.
extern "C" [[gnu::visibility("default")]] dcp::ParquetFile* dcp_open_parquet_3(
    const dcp::ParquetBytes& bytes);
