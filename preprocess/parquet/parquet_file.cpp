// Arrow's definition of the C structures comes first, so that ours yields to it.
#include <arrow/c/abi.h>
//
#include "preprocess/parquet/parquet_file.h"

#include <arrow/array/array_base.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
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

bool has_dictionary(const arrow::FieldVector& fields) {
  return std::ranges::any_of(fields, [](const auto& field) {
    return field->type()->id() == arrow::Type::DICTIONARY || has_dictionary(field->type()->fields());
  });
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

  // Nothing tells how large rows are before they are decoded, so they are decoded a few at a time.
  Rows read_rows(std::uint64_t most_rows, std::uint64_t enough_bytes, ArrowSchema& schema,
                 ArrowArray& array) override {
    Rows rows{.has_dictionary = has_dictionary(batches_->schema()->fields())};
    arrow::RecordBatchVector steps;
    do {
      const auto step = read_step(std::min(most_rows, step_rows_));
      const auto count = static_cast<std::uint64_t>(step->num_rows());
      const auto size = arrow::util::ReferencedBufferSize(*step);
      const std::uint64_t bytes = size.ok() ? *size : arrow::util::TotalBufferSize(*step);
      step_rows_ = std::clamp<std::uint64_t>(count * enough_bytes / (bytes + 1), 1, 2 * step_rows_);
      step_rows_ = std::min(step_rows_, rows.has_dictionary ? kMostDictionaryStepRows : kMostStepRows);
      rows.bytes += bytes;
      most_rows -= count;
      steps.push_back(step);
      // Joining steps costs a copy, which only small ones repay, and joining dictionaries costs more.
    } while (most_rows != 0 && rows.bytes < enough_bytes / 2 && !rows.has_dictionary);
    const auto batch = steps.size() == 1
                           ? steps[0]
                           : value_of(arrow::ConcatenateRecordBatches(steps, arrow::system_memory_pool()));
    check(arrow::ExportRecordBatch(*batch, &array, &schema));
    return rows;
  }

 private:
  // How many large rows a run of small ones can let in at once.
  static constexpr std::uint64_t kMostStepRows = 128;
  static constexpr std::uint64_t kMostDictionaryStepRows = 1024;

  std::shared_ptr<arrow::RecordBatch> read_step(std::uint64_t most_rows) {
    reader_->set_batch_size(static_cast<std::int64_t>(most_rows));
    std::shared_ptr<arrow::RecordBatch> batch = value_of(batches_->Next());
    if (!batch || batch->num_rows() == 0 || std::cmp_greater(batch->num_rows(), most_rows)) {
      throw std::runtime_error("a row group does not have the rows that the footer gives it");
    }
    return batch;
  }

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
  std::uint64_t step_rows_ = 1;
};

}  // namespace
}  // namespace dcp

dcp::ParquetFile* dcp_open_parquet_2(const char* path) { return new dcp::ArrowParquetFile(path); }
