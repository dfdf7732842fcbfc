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
  // Takes ownership of `schema` and `array`. Throws BadRecord if a key does not name a column of text or of
  // lists of text. With `as_json`, each record is instead a JSON object that holds the named columns, which
  // may have any type.
  ArrowBatch(ArrowSchema schema, ArrowArray array, const std::vector<std::string>& keys,
             bool as_json = false);

  std::int64_t row_count() const { return row_count_; }
  // Some of the rows, in the same memory.
  ArrowBatch rows(std::int64_t first, std::int64_t count) const;
  // Gives the chunk about kChunkBytes of rows from `first` on, and returns their number.
  std::int64_t fill_chunk(std::int64_t first, Chunk& chunk) const;
  // The size of a row's texts, or 0 for a bad row.
  std::uint64_t text_bytes(std::int64_t row, std::vector<std::string_view>& scratch) const;
  // Copies the row's texts to `storage`, which provides the padding. The record is bad if the texts exceed
  // `most_bytes`. Throws BadRecord for a damaged column, or for a type that JSON cannot express.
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
