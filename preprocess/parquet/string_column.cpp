#include <arrow/array/builder_binary.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <array>

#include "parquet/arrow_status.h"
#include "parquet/group_reader.h"

namespace dcp {
namespace {

class StringColumn final : public GroupReader {
 public:
  StringColumn(std::shared_ptr<parquet::ColumnReader> column)
      : column_(std::static_pointer_cast<parquet::ByteArrayReader>(std::move(column))),
        schema_(arrow::schema({arrow::field(column_->descr()->name(), arrow::large_utf8())})) {}

  std::shared_ptr<arrow::RecordBatch> read(std::uint64_t most_rows, std::uint64_t enough_bytes,
                                           ParquetFile::Rows& rows) override {
    check(texts_.ReserveData(static_cast<std::int64_t>(2 * enough_bytes)));
    for (; most_rows != 0 && rows.bytes < enough_bytes; --most_rows) {
      const parquet::ByteArray* const text = next_row();
      check(text != nullptr ? texts_.Append(text->ptr, text->len) : texts_.AppendNull());
      rows.bytes += sizeof(std::int64_t) + (text != nullptr ? text->len : 0);
    }
    const std::shared_ptr<arrow::Array> array = value_of(texts_.Finish());
    return arrow::RecordBatch::Make(schema_, array->length(), {array});
  }

 private:
  static constexpr std::size_t kBatch = 128;

  // Null for a null. The text lies in the current page, until the next call.
  const parquet::ByteArray* next_row() {
    if (row_ == row_count_) {
      row_ = value_ = 0;
      row_count_ = column_->ReadBatch(kBatch, levels_.data(), nullptr, values_.data(), &value_count_);
      if (row_count_ <= 0) throw std::runtime_error(kWrongRowCount);
    }
    const std::int16_t level = levels_[row_++];
    if (level != column_->descr()->max_definition_level()) return nullptr;
    if (value_ == value_count_) throw std::runtime_error(kWrongRowCount);
    return &values_[value_++];
  }

  const std::shared_ptr<parquet::ByteArrayReader> column_;
  const std::shared_ptr<arrow::Schema> schema_;
  arrow::LargeStringBuilder texts_;
  std::array<std::int16_t, kBatch> levels_{};      // They stay 0 for a column that cannot hold nulls.
  std::array<parquet::ByteArray, kBatch> values_;  // Of the rows that are not null.
  std::int64_t row_ = 0;
  std::int64_t row_count_ = 0;
  std::int64_t value_ = 0;
  std::int64_t value_count_ = 0;
};

}  // namespace

std::unique_ptr<GroupReader> read_string_column(parquet::ParquetFileReader& file, int group,
                                                const std::vector<int>& leaves) {
  if (leaves.size() != 1) return nullptr;
  const parquet::ColumnDescriptor& column = *file.metadata()->schema()->Column(leaves[0]);
  const bool is_flat = column.path()->ToDotVector().size() == 1 && column.max_repetition_level() == 0;
  if (!is_flat || column.physical_type() != parquet::Type::BYTE_ARRAY || !column.logical_type()->is_string())
    return nullptr;
  return std::make_unique<StringColumn>(file.RowGroup(group)->Column(leaves[0]));
}

}  // namespace dcp
