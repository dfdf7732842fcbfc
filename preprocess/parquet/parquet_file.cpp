// Arrow's definition of the C structures comes first, so that ours yields to it.
#include <arrow/c/abi.h>
//
#include "parquet/parquet_file.h"

#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

#include "parquet/arrow_status.h"
#include "parquet/group_reader.h"

namespace dcp {
namespace {

// Arrow builds its reads at an offset from Seek() and Read().
class ArrowInput final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowInput(ParquetBytes bytes) : bytes_(std::move(bytes)) {}

  arrow::Result<std::int64_t> GetSize() override { return size(); }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override {
    if (position < 0 || position > size()) return arrow::Status::IOError("an offset is outside the file");
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<std::int64_t> Read(std::int64_t wanted, void* out) override {
    const std::int64_t count = readable(wanted);
    bytes_.read_at(position_, {static_cast<std::byte*>(out), static_cast<std::size_t>(count)});
    position_ += count;
    return count;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t wanted) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(readable(wanted)));
    ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
    return buffer;
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::int64_t size() const { return static_cast<std::int64_t>(bytes_.size_bytes); }
  std::int64_t readable(std::int64_t wanted) const {
    return std::clamp<std::int64_t>(wanted, 0, size() - position_);
  }

  const ParquetBytes bytes_;
  std::int64_t position_ = 0;
};

class ArrowParquetFile final : public ParquetFile {
 public:
  explicit ArrowParquetFile(const ParquetBytes& bytes) {
    // Page by page and on the calling thread, so that a large row group needs no more memory than a small
    // one.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties columns(/*use_threads=*/false);
    columns.set_pre_buffer(false);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<ArrowInput>(bytes), pages));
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

dcp::ParquetFile* dcp_open_parquet_3(const dcp::ParquetBytes& bytes) {
  return new dcp::ArrowParquetFile(bytes);
}
