// Reading the values of an Arrow array through the C data interface.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "dcp/internal/arrow_abi.h"
#include "input/record.h"

namespace dcp::columns {

struct Column {
  const ArrowSchema* schema;
  const ArrowArray* array;
};

// Places given to these functions count from the start of the buffers: the array's offset has been added.
template <typename T>
T value_at(const Column& column, std::int64_t place, int buffer = 1) {
  return static_cast<const T*>(column.array->buffers[buffer])[place];
}

inline bool is_null(const Column& column, std::int64_t place) {
  if (column.schema->format[0] == 'n') return true;
  return column.array->buffers[0] != nullptr &&
         (value_at<std::uint8_t>(column, place / 8, 0) >> place % 8 & 1) == 0;
}

inline bool has_format(const ArrowSchema& schema, std::initializer_list<std::string_view> formats) {
  return std::ranges::contains(formats, schema.format);
}

inline bool is_list(const ArrowSchema& schema) {
  return has_format(schema, {"+l", "+L"}) || std::string_view(schema.format).starts_with("+w:");
}

// A column of nothing but nulls may have no type; its rows are then bad one by one.
inline bool is_text(const ArrowSchema& schema) {
  return has_format(schema.dictionary != nullptr ? *schema.dictionary : schema,
                    {"u", "U", "vu", "z", "Z", "vz", "n"});
}

inline Column child(const Column& parent, std::int64_t i) {
  return {parent.schema->children[i], parent.array->children[i]};
}

// The bytes of a string, or the elements of a list.
inline std::pair<std::int64_t, std::int64_t> extent_at(const Column& column, std::int64_t place) {
  const char* const format = column.schema->format;
  const char kind = format[format[0] == '+' ? 1 : 0];
  if (kind == 'w') {
    const std::int64_t size = std::strtoll(format + 3, nullptr, 10);
    return {place * size, (place + 1) * size};
  }
  if (kind < 'a') return {value_at<std::int64_t>(column, place), value_at<std::int64_t>(column, place + 1)};
  return {value_at<std::int32_t>(column, place), value_at<std::int32_t>(column, place + 1)};
}

inline std::int64_t dictionary_entry(const Column& column, std::int64_t place) {
  switch (column.schema->format[0] | 0x20) {  // An entry is never negative, so the sign does not matter.
    case 'c':
      return value_at<std::uint8_t>(column, place);
    case 's':
      return value_at<std::uint16_t>(column, place);
    case 'i':
      return value_at<std::uint32_t>(column, place);
    default:
      return value_at<std::int64_t>(column, place);
  }
}

inline std::optional<std::string_view> text_at(const Column& column, std::int64_t place) {
  if (is_null(column, place)) return std::nullopt;
  if (column.schema->dictionary != nullptr) {
    const Column values{column.schema->dictionary, column.array->dictionary};
    const std::int64_t entry = dictionary_entry(column, place);
    if (entry < 0 || entry >= values.array->length) throw BadRecord("a dictionary index is out of range");
    return text_at(values, entry + values.array->offset);
  }
  const auto bytes = [&](int buffer) { return static_cast<const char*>(column.array->buffers[buffer]); };
  if (column.schema->format[0] != 'v') {
    const auto [begin, end] = extent_at(column, place);
    return std::string_view(bytes(2) + begin, end - begin);
  }
  // A view is four words: the size, and then either a short text itself or a prefix, a buffer and an offset.
  const auto word = [&](int i) { return value_at<std::int32_t>(column, 4 * place + i); };
  return std::string_view(word(0) <= 12 ? bytes(1) + 16 * place + 4 : bytes(2 + word(2)) + word(3), word(0));
}

}  // namespace dcp::columns
