// Rows of an Arrow record batch, as records.
//
// Thread safety: a batch is immutable and may be shared.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "dcp/internal/byte_buffer.h"
#include "input/arrow/arrow_column.h"
#include "input/chunk.h"
#include "input/record.h"

namespace dcp {

class ArrowBatch {
 public:
  // Takes both structures over. Throws BadRecord if a key names no column of text or of lists of text.
  // With `as_json`, a record is instead a JSON object of those keys that are columns, of any type.
  ArrowBatch(ArrowSchema schema, ArrowArray array, const std::vector<std::string>& keys,
             bool as_json = false);

  std::int64_t row_count() const { return row_count_; }
  // Some of the rows, in the same memory.
  ArrowBatch rows(std::int64_t first, std::int64_t count) const;
  // Gives the chunk about kChunkBytes of rows from `first` on, and returns their number.
  std::int64_t fill_chunk(std::int64_t first, Chunk& chunk) const;
  // The size of a row's texts, or 0 for a bad row.
  std::uint64_t text_bytes(std::int64_t row, std::vector<std::string_view>& scratch) const;
  // Copies the texts to `storage`, for its padding. It is a fault if they are larger than `most_bytes`.
  // A column that is damaged, or has a type that JSON lacks, throws BadRecord.
  RecordResult<const Record*> read_row(std::int64_t row, std::uint64_t most_bytes, ByteBuffer& storage,
                                       Record& record) const;

 private:
  struct Owned {
    ArrowSchema schema;
    ArrowArray array;
    Owned(const ArrowSchema& taken_schema, const ArrowArray& taken_array)
        : schema(taken_schema), array(taken_array) {}
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() {
      array.release(&array);
      schema.release(&schema);
    }
  };

  const std::vector<std::string>& keys_;
  std::shared_ptr<const Owned> owned_;
  std::vector<columns::Column> json_columns_;
  std::int64_t first_row_ = 0;
  std::int64_t row_count_;
  std::vector<std::vector<columns::Column>>
      paths_;  // For each key, the batch, the structs on the way, and the column.
};

}  // namespace dcp
