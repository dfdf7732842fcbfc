// Reading a tokenizer's JSON files, with errors that name the field.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>

#include "dcp/error.h"
#include "dcp/internal/huge_array.h"

namespace dcp {

using Json = simdjson::dom::element;

// A UTF-8 file's text, without a byte-order mark and with simdjson's padding after it.
class TextFile {
 public:
  // This leaves the check of the encoding to JsonFile, since simdjson makes it while it parses.
  struct Unchecked {};

  explicit TextFile(const std::string& path);
  TextFile(const std::string& path, Unchecked);

  std::string_view text() const { return text_; }

 private:
  HugeArray<char> buffer_;
  std::string_view text_;
};

class JsonFile {
 public:
  explicit JsonFile(const std::string& path) : JsonFile(path, TextFile(path, TextFile::Unchecked()).text()) {}
  // `text` is the file's, with simdjson's padding. It need not outlive the call.
  JsonFile(const std::string& path, std::string_view text);
  JsonFile(const JsonFile&) = delete;
  JsonFile& operator=(const JsonFile&) = delete;

  Json root() const { return root_; }

 private:
  simdjson::dom::document document_;
  Json root_;
};

// Runs `read`, and puts `path` before any error.
template <typename Read>
auto naming_file(const std::string& path, Read read) {
  try {
    return read();
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path)) throw;
    throw Error(path + ": " + error.what());
  }
}

template <typename T>
T as(Json value, std::string_view name) {
  T result{};
  if (value.get(result) != simdjson::SUCCESS)
    throw Error("\"" + std::string(name) + "\" holds the wrong kind of value");
  return result;
}

// Nothing if the key is absent or null.
template <typename T = Json>
std::optional<T> optional_field(Json object, std::string_view key) {
  Json value;
  if (object[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  if constexpr (std::is_same_v<T, Json>) {
    return value;
  } else {
    return as<T>(value, key);
  }
}

template <typename T = Json>
T field(Json object, std::string_view key) {
  const std::optional<T> value = optional_field<T>(object, key);
  if (!value) throw Error("\"" + std::string(key) + "\" is missing");
  return *value;
}

inline std::string_view text_field(Json object, std::string_view key) {
  return optional_field<std::string_view>(object, key).value_or("");
}

inline bool flag_field(Json object, std::string_view key, bool absent = false) {
  return optional_field<bool>(object, key).value_or(absent);
}

}  // namespace dcp
