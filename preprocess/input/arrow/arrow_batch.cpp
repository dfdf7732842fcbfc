#include "input/arrow/arrow_batch.h"

#include <simdjson.h>

#include <cstring>
#include <expected>
#include <ranges>

#include "input/arrow/arrow_json.h"

namespace dcp {
namespace {

using namespace columns;
using Path = std::vector<Column>;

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

// Returns the bytes of the texts.
RecordResult<std::uint64_t> read_field(const Path& path, std::int64_t row, const std::string& key,
                                       std::vector<std::string_view>& texts) {
  for (const Column& column : path) {
    row += column.array->offset;
    if (is_null(column, row)) return std::unexpected(not_text(key, "null", false));
  }
  const bool listed = is_list(*path.back().schema);
  std::uint64_t bytes = 0;
  const auto add = [&](const Column& column, std::int64_t place) {
    const std::optional<std::string_view> text = text_at(column, place);
    if (text) bytes += texts.emplace_back(*text).size();
    return text.has_value();
  };
  texts.clear();
  if (listed) {
    const Column elements = child(path.back(), 0);
    for (auto [i, end] = extent_at(path.back(), row); i < end; ++i) {
      if (!add(elements, i + elements.array->offset)) return std::unexpected(not_text(key, "null", true));
    }
  } else if (!add(path.back(), row)) {
    return std::unexpected(not_text(key, "null", false));
  }
  return bytes;
}

}  // namespace

ArrowBatch::ArrowBatch(ArrowSchema schema, ArrowArray array, const std::vector<std::string>& keys,
                       bool as_json)
    : keys_(keys), owned_(std::make_shared<const Owned>(schema, array)), row_count_(array.length) {
  const Path root{{&owned_->schema, &owned_->array}};
  const auto fail_missing = [&](const std::string& key) {
    std::vector<std::string_view> present;
    for (const ArrowSchema* column : std::span(schema.children, schema.n_children)) {
      present.emplace_back(column->name);
    }
    throw missing_key(key, present);
  };
  if (as_json) {
    for (const std::string& key : keys) {
      if (const std::optional<Path> path = find_child(root, key)) json_columns_.push_back(path->back());
    }
    if (json_columns_.empty()) fail_missing(keys[0]);
    return;
  }
  for (const std::string& key : keys) {
    Path path = follow_key(root, key, find_child).value_or(Path());
    if (path.empty()) fail_missing(key);
    const ArrowSchema& type = *path.back().schema;
    if (!is_text(is_list(type) ? *type.children[0] : type))
      throw not_text(key, "a column of another type", false);
    paths_.push_back(std::move(path));
  }
}

ArrowBatch ArrowBatch::rows(std::int64_t first, std::int64_t count) const {
  ArrowBatch part = *this;
  part.first_row_ += first;
  part.row_count_ = count;
  return part;
}

std::int64_t ArrowBatch::fill_chunk(std::int64_t first, Chunk& chunk) const {
  const std::int64_t most = std::min<std::int64_t>(kMostChunkRows, row_count_ - first);
  std::vector<std::string_view> scratch;
  std::int64_t count = 0;
  for (chunk.text_bytes = 0; count < most && chunk.text_bytes < kChunkBytes; ++count) {
    chunk.text_bytes += text_bytes(first + count, scratch);
  }
  chunk.content = std::make_shared<const ArrowBatch>(rows(first, count));
  return count;
}

std::uint64_t ArrowBatch::text_bytes(std::int64_t row, std::vector<std::string_view>& scratch) const {
  std::uint64_t size = 0;
  try {
    if (!json_columns_.empty()) return measure_row(json_columns_, owned_->array.offset + first_row_ + row);
    for (const auto& [path, key] : std::views::zip(paths_, keys_)) {
      const RecordResult<std::uint64_t> bytes = read_field(path, first_row_ + row, key, scratch);
      if (!bytes) return 0;
      size += *bytes;
    }
  } catch (const BadRecord&) {
    return 0;  // read_row() reports it.
  }
  return size;
}

RecordResult<const Record*> ArrowBatch::read_row(std::int64_t row, std::uint64_t most_bytes,
                                                 ByteBuffer& storage, Record& record) const {
  if (!json_columns_.empty()) {
    const std::int64_t place = owned_->array.offset + first_row_ + row;
    if (measure_row(json_columns_, place) > most_bytes) return std::unexpected(too_large(most_bytes));
    storage.clear();
    write_row_as_json(json_columns_, place, storage);
    record.json = storage.text();
    return &record;
  }
  record.fields.resize(keys_.size());
  std::uint64_t size = 0;
  for (auto&& [path, key, texts] : std::views::zip(paths_, keys_, record.fields)) {
    const RecordResult<std::uint64_t> bytes = read_field(path, first_row_ + row, key, texts);
    if (!bytes) return std::unexpected(bytes.error());
    size += *bytes;
  }
  if (size > most_bytes) return std::unexpected(too_large(most_bytes));
  storage.clear();
  char* out = reinterpret_cast<char*>(storage.extend(size).data());
  for (std::vector<std::string_view>& texts : record.fields) {
    for (std::string_view& text : texts) {
      text = {out, text.copy(out, text.size())};
      out += text.size();
      if (!simdjson::validate_utf8(text)) return std::unexpected(BadRecord("the text is not valid UTF-8"));
    }
  }
  return &record;
}

}  // namespace dcp
