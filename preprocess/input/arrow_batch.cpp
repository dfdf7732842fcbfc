#include "preprocess/input/arrow_batch.h"

#include <simdjson.h>

#include <cstring>

namespace dcp {
namespace {

using Column = ArrowBatch::Column;
using Path = std::vector<Column>;

// Places given to these functions count from the start of the buffers: the array's offset has been added.
template <typename T>
T value_at(const Column& column, std::int64_t place, int buffer = 1) {
  return static_cast<const T*>(column.array->buffers[buffer])[place];
}

bool is_null(const Column& column, std::int64_t place) {
  if (column.schema->format[0] == 'n') return true;
  return column.array->buffers[0] != nullptr &&
         (value_at<std::uint8_t>(column, place / 8, 0) >> place % 8 & 1) == 0;
}

bool has_format(const ArrowSchema& schema, std::initializer_list<std::string_view> formats) {
  return std::ranges::count(formats, schema.format) != 0;
}

bool is_list(const ArrowSchema& schema) {
  return has_format(schema, {"+l", "+L"}) || std::string_view(schema.format).starts_with("+w:");
}

// A column of nothing but nulls may have no type; its rows are then bad one by one.
bool is_text(const ArrowSchema& schema) {
  return has_format(schema.dictionary != nullptr ? *schema.dictionary : schema,
                    {"u", "U", "vu", "z", "Z", "vz", "n"});
}

Column child(const Column& parent, std::int64_t i) {
  return {parent.schema->children[i], parent.array->children[i]};
}

// The bytes of a string, or the elements of a list.
std::pair<std::int64_t, std::int64_t> extent_at(const Column& column, std::int64_t place) {
  const char* const format = column.schema->format;
  const char kind = format[format[0] == '+' ? 1 : 0];
  if (kind == 'w') {
    const std::int64_t size = std::strtoll(format + 3, nullptr, 10);
    return {place * size, (place + 1) * size};
  }
  if (kind < 'a') return {value_at<std::int64_t>(column, place), value_at<std::int64_t>(column, place + 1)};
  return {value_at<std::int32_t>(column, place), value_at<std::int32_t>(column, place + 1)};
}

std::int64_t dictionary_entry(const Column& column, std::int64_t place) {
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

std::optional<std::string_view> text_at(const Column& column, std::int64_t place) {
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

std::optional<Path> find_child(Path path, std::string_view name) {
  const Column parent = path.back();
  if (!has_format(*parent.schema, {"+s"})) return std::nullopt;
  for (std::int64_t i = parent.schema->n_children; i-- > 0;) {
    if (parent.schema->children[i]->name != name) continue;
    path.push_back(child(parent, i));
    return path;
  }
  return std::nullopt;
}

void read_field(const Path& path, std::int64_t row, const std::string& key,
                std::vector<std::string_view>& texts) {
  for (const Column& column : path) {
    row += column.array->offset;
    if (is_null(column, row)) fail_not_text(key, "null", false);
  }
  const bool listed = is_list(*path.back().schema);
  const auto add = [&](const Column& column, std::int64_t place) {
    const std::optional<std::string_view> text = text_at(column, place);
    if (!text) fail_not_text(key, "null", listed);
    texts.push_back(*text);
  };
  texts.clear();
  if (!listed) return add(path.back(), row);
  const Column elements = child(path.back(), 0);
  for (auto [i, end] = extent_at(path.back(), row); i < end; ++i) add(elements, i + elements.array->offset);
}

}  // namespace

ArrowBatch::ArrowBatch(ArrowSchema schema, ArrowArray array, const std::vector<std::string>& keys)
    : keys_(keys), owned_(std::make_shared<const Owned>(schema, array)), row_count_(array.length) {
  for (const std::string& key : keys) {
    std::optional<Path> path = follow_key(Path{{&owned_->schema, &owned_->array}}, key, find_child);
    if (!path) {
      std::vector<std::string_view> present;
      for (const ArrowSchema* column : std::span(schema.children, schema.n_children)) {
        present.emplace_back(column->name);
      }
      fail_missing_key(key, present);
    }
    const ArrowSchema& type = *path->back().schema;
    if (!is_text(is_list(type) ? *type.children[0] : type))
      fail_not_text(key, "a column of another type", false);
    paths_.push_back(std::move(*path));
  }
}

ArrowBatch ArrowBatch::rows(std::int64_t first, std::int64_t count) const {
  ArrowBatch part = *this;
  part.first_row_ += first;
  part.row_count_ = count;
  return part;
}

std::uint64_t ArrowBatch::text_bytes(std::int64_t row, std::vector<std::string_view>& scratch) const {
  std::uint64_t size = 0;
  try {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      read_field(paths_[i], first_row_ + row, keys_[i], scratch);
      for (const std::string_view text : scratch) size += text.size();
    }
  } catch (const BadRecord&) {
    return 0;  // read_row() reports it.
  }
  return size;
}

bool ArrowBatch::read_row(std::int64_t row, std::uint64_t most_bytes, ByteBuffer& storage,
                          Record& record) const {
  record.fields.resize(keys_.size());
  std::uint64_t size = 0;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    read_field(paths_[i], first_row_ + row, keys_[i], record.fields[i]);
    for (const std::string_view text : record.fields[i]) size += text.size();
  }
  if (size > most_bytes) return false;
  storage.clear();
  char* out = reinterpret_cast<char*>(storage.extend(size).data());
  for (std::vector<std::string_view>& texts : record.fields) {
    for (std::string_view& text : texts) {
      text = {out, text.copy(out, text.size())};
      out += text.size();
      if (!simdjson::validate_utf8(text)) throw BadRecord("the text is not valid UTF-8");
    }
  }
  return true;
}

}  // namespace dcp
