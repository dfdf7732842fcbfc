#include "input/arrow/arrow_json.h"

#include <array>
#include <format>
#include <vector>

#include "dcp/internal/float_text.h"

namespace dcp {
namespace {

using namespace columns;

struct Counter {
  void append(std::string_view text) { size += text.size(); }
  std::uint64_t size = 0;
};

void write_escaped(std::string_view text, Counter& out) { out.append(text); }

void write_escaped(std::string_view text, ByteBuffer& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<std::uint8_t>(text[at]);
    if (byte >= ' ' && byte != '"' && byte != '\\') continue;
    const std::array escape = {'\\', 'u', '0', '0', kDigits[byte / 16], kDigits[byte % 16]};
    out.append(text.substr(done, at - done));
    out.append({escape.data(), escape.size()});
    done = at + 1;
  }
  out.append(text.substr(done));
}

std::string scalar_to_json(const Column& column, std::int64_t place) {
  const ArrowSchema& type = *column.schema;
  const auto integer = [&]<typename T>(T) { return std::to_string(value_at<T>(column, place)); };
  switch (type.dictionary == nullptr ? type.format[0] : '\0') {
    case 'b':
      return (value_at<std::uint8_t>(column, place / 8) >> place % 8 & 1) != 0 ? "true" : "false";
    case 'c':
      return integer(std::int8_t{});
    case 'C':
      return integer(std::uint8_t{});
    case 's':
      return integer(std::int16_t{});
    case 'S':
      return integer(std::uint16_t{});
    case 'i':
      return integer(std::int32_t{});
    case 'I':
      return integer(std::uint32_t{});
    case 'l':
      return integer(std::int64_t{});
    case 'L':
      return integer(std::uint64_t{});
    case 'f':
      return json_float_text(value_at<float>(column, place));
    case 'g':
      return json_float_text(value_at<double>(column, place));
    default:
      throw BadRecord(std::format("the field {:?} has a type that JSON lacks (Arrow's format {:?})",
                                  std::string_view(type.name), std::string_view(type.format)));
  }
}

template <typename Sink>
class Writer {
 public:
  explicit Writer(Sink& out) : out_(out) {}

  void object(const auto& fields, std::int64_t row) {
    out_.append("{");
    std::string_view separator;
    for (const Column field : fields) {
      if (is_null(field, row + field.array->offset)) continue;
      out_.append(std::exchange(separator, ","));
      string(field.schema->name);
      out_.append(":");
      value(field, row + field.array->offset);
    }
    out_.append("}");
  }

 private:
  void string(std::string_view text) {
    out_.append("\"");
    write_escaped(text, out_);
    out_.append("\"");
  }

  void list(const Column& column, std::int64_t place) {
    const Column elements = child(column, 0);
    out_.append("[");
    std::string_view separator;
    for (auto [i, end] = extent_at(column, place); i < end; ++i) {
      out_.append(std::exchange(separator, ","));
      value(elements, i + elements.array->offset);
    }
    out_.append("]");
  }

  void value(const Column& column, std::int64_t place) {
    if (is_null(column, place)) return out_.append("null");
    if (is_list(*column.schema)) return list(column, place);
    if (is_text(*column.schema)) {
      const std::optional<std::string_view> text = text_at(column, place);
      return text ? string(*text) : out_.append("null");
    }
    if (!has_format(*column.schema, {"+s"})) return out_.append(scalar_to_json(column, place));
    std::vector<Column> fields(column.schema->n_children);
    for (std::int64_t i = 0; i < std::ssize(fields); ++i) fields[i] = child(column, i);
    object(fields, place);
  }

  Sink& out_;
};

}  // namespace

void write_row_as_json(std::span<const Column> fields, std::int64_t row, ByteBuffer& out) {
  Writer(out).object(fields, row);
}

std::uint64_t measure_row(std::span<const Column> fields, std::int64_t row) {
  Counter counter;
  Writer(counter).object(fields, row);
  return counter.size;
}

}  // namespace dcp
