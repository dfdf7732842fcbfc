// Arrow rows as JSON, so that nested records are read in one way whatever their source.
#pragma once

#include <cstdint>
#include <span>

#include "dcp/internal/byte_buffer.h"
#include "input/arrow/arrow_column.h"

namespace dcp {

// Appends an object with a member for each field. Null members are left out at every level, since Arrow has
// them wherever another row has a value. Throws BadRecord for a type that JSON lacks.
void write_row_as_json(std::span<const columns::Column> fields, std::int64_t row, ByteBuffer& out);
// Returns the size of the JSON that write_row_as_json() writes, not counting escapes.
std::uint64_t measure_row(std::span<const columns::Column> fields, std::int64_t row);

}  // namespace dcp
