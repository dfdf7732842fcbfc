// The two ways to read the rows of one row group.
#pragma once

#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>

#include <memory>
#include <vector>

#include "parquet/parquet_file.h"

namespace dcp {

inline constexpr const char* kWrongRowCount = "a row group does not have the rows that the footer gives it";

class GroupReader {
 public:
  virtual ~GroupReader() = default;
  // Has the contract of ParquetFile::read_rows(), and describes the batch in `rows`.
  virtual std::shared_ptr<arrow::RecordBatch> read(std::uint64_t most_rows, std::uint64_t enough_bytes,
                                                   ParquetFile::Rows& rows) = 0;
};

// For any columns, through Arrow's own decoding.
std::unique_ptr<GroupReader> read_any_columns(parquet::arrow::FileReader& file, int group,
                                              const std::vector<int>& leaves);

// For the usual case, which is one column of strings. It sees each row's size before it copies the row, and
// copies it once. Null for any other columns.
std::unique_ptr<GroupReader> read_string_column(parquet::ParquetFileReader& file, int group,
                                                const std::vector<int>& leaves);

}  // namespace dcp
