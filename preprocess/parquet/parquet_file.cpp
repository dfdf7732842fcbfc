// Arrow's definition of the C structures comes first, so that ours yields to it.
#include <arrow/c/abi.h>
//
#include "parquet/parquet_file.h"

#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <numeric>
#include <set>
#include <stdexcept>

#include "parquet/arrow_status.h"
#include "parquet/group_reader.h"

namespace dcp {
namespace {

class ArrowParquetFile final : public ParquetFile {
 public:
  explicit ArrowParquetFile(const std::string& path) {
    // Page by page and on the calling thread, so that a large row group needs no more memory than a small
    // one.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties columns(/*use_threads=*/false);
    columns.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(value_of(arrow::io::ReadableFile::Open(path)), pages));
    reader_ = value_of(builder.properties(columns)->Build());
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
    const std::vector<int> leaves = select_leaves(keys);
    group_.reset();
    group_ = read_string_column(*reader_->parquet_reader(), static_cast<int>(group), leaves);
    if (!group_) group_ = read_any_columns(*reader_, static_cast<int>(group), leaves);
  }

  Rows read_rows(std::uint64_t most_rows, std::uint64_t enough_bytes, ArrowSchema& schema,
                 ArrowArray& array) override {
    Rows rows;
    check(arrow::ExportRecordBatch(*group_->read(most_rows, enough_bytes, rows), &array, &schema));
    return rows;
  }

 private:
  std::vector<int> select_leaves(const std::vector<std::string>& keys) const {
    std::vector<int> all(metadata_->num_columns());
    std::ranges::iota(all, 0);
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
  std::unique_ptr<GroupReader> group_;
};

}  // namespace
}  // namespace dcp

dcp::ParquetFile* dcp_open_parquet_2(const char* path) { return new dcp::ArrowParquetFile(path); }
