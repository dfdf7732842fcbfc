// Arrow's definition of the C structures comes first, so that ours yields to it.
#include <arrow/c/abi.h>
//
#include "preprocess/parquet/parquet_file.h"

#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <numeric>
#include <set>
#include <stdexcept>

namespace dcp {
namespace {

void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T value_of(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

class ArrowParquetFile final : public ParquetFile {
 public:
  explicit ArrowParquetFile(const std::string& path) {
    // Page by page and on the calling thread, so that a large row group needs no more memory than a small
    // one.
    arrow::MemoryPool* const pool = arrow::system_memory_pool();
    parquet::ReaderProperties pages(pool);
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties columns(/*use_threads=*/false);
    columns.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(value_of(arrow::io::ReadableFile::Open(path, pool)), pages));
    reader_ = value_of(builder.memory_pool(pool)->properties(columns)->Build());
    metadata_ = reader_->parquet_reader()->metadata();
  }

  std::vector<RowGroup> row_groups() const override {
    std::vector<RowGroup> groups;
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      const auto group = metadata_->RowGroup(i);
      if (group->num_rows() < 0 || group->total_byte_size() < 0)
        throw std::runtime_error("a size is negative");
      groups.push_back({static_cast<std::uint64_t>(group->num_rows()),
                        static_cast<std::uint64_t>(group->total_byte_size())});
    }
    return groups;
  }

  void start_row_group(std::size_t group, const std::vector<std::string>& keys) override {
    batches_ = value_of(reader_->GetRecordBatchReader({static_cast<int>(group)}, select_leaves(keys)));
  }

  std::uint64_t read_rows(std::uint64_t most_rows, ArrowSchema& schema, ArrowArray& array) override {
    reader_->set_batch_size(static_cast<std::int64_t>(most_rows));
    const std::shared_ptr<arrow::RecordBatch> batch = value_of(batches_->Next());
    if (!batch || batch->num_rows() == 0 || std::cmp_greater(batch->num_rows(), most_rows)) {
      throw std::runtime_error("a row group does not have the rows that the footer gives it");
    }
    check(arrow::ExportRecordBatch(*batch, &array, &schema));
    // A column of categories shares one dictionary among its batches.
    const auto size = arrow::util::ReferencedBufferSize(*batch);
    return size.ok() ? *size : arrow::util::TotalBufferSize(*batch);
  }

 private:
  std::vector<int> select_leaves(const std::vector<std::string>& keys) const {
    std::vector<int> all(metadata_->num_columns());
    std::iota(all.begin(), all.end(), 0);
    std::set<int> selected;
    for (const std::string& key : keys) {
      bool found = false;
      for (const int leaf : all) {
        if (!(metadata_->schema()->Column(leaf)->path()->ToDotString() + ".").starts_with(key + "."))
          continue;
        selected.insert(leaf);
        found = true;
      }
      if (!found) return all;
    }
    return {selected.begin(), selected.end()};
  }

  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace
}  // namespace dcp

dcp::ParquetFile* dcp_open_parquet_1(const char* path) { return new dcp::ArrowParquetFile(path); }
