#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <utility>

#include "parquet/arrow_status.h"
#include "parquet/group_reader.h"

namespace dcp {
namespace {

bool has_dictionary(const arrow::FieldVector& fields) {
  return std::ranges::any_of(fields, [](const auto& field) {
    return field->type()->id() == arrow::Type::DICTIONARY || has_dictionary(field->type()->fields());
  });
}

class AnyColumns final : public GroupReader {
 public:
  AnyColumns(parquet::arrow::FileReader& file, int group, const std::vector<int>& leaves)
      : file_(file), batches_(value_of(file.GetRecordBatchReader({group}, leaves))) {}

  // Nothing tells how large rows are before they are decoded, so they are decoded a few at a time.
  std::shared_ptr<arrow::RecordBatch> read(std::uint64_t most_rows, std::uint64_t enough_bytes,
                                           ParquetFile::Rows& rows) override {
    rows.has_dictionary = has_dictionary(batches_->schema()->fields());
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
    return steps.size() == 1 ? steps[0] : value_of(arrow::ConcatenateRecordBatches(steps));
  }

 private:
  // How many large rows a run of small ones can let in at once.
  static constexpr std::uint64_t kMostStepRows = 32;
  static constexpr std::uint64_t kMostDictionaryStepRows = 1024;

  std::shared_ptr<arrow::RecordBatch> read_step(std::uint64_t most_rows) {
    file_.set_batch_size(static_cast<std::int64_t>(most_rows));
    std::shared_ptr<arrow::RecordBatch> batch = value_of(batches_->Next());
    if (!batch || batch->num_rows() == 0 || std::cmp_greater(batch->num_rows(), most_rows)) {
      throw std::runtime_error(kWrongRowCount);
    }
    return batch;
  }

  parquet::arrow::FileReader& file_;
  const std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::uint64_t step_rows_ = 1;
};

}  // namespace

std::unique_ptr<GroupReader> read_any_columns(parquet::arrow::FileReader& file, int group,
                                              const std::vector<int>& leaves) {
  return std::make_unique<AnyColumns>(file, group, leaves);
}

}  // namespace dcp
