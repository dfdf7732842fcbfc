// Reads one line of JSONL as Python's json module does.
//
// simdjson checks and parses the record's structure. Long strings are lifted out first and unescaped apart,
// which is faster, and keeps simdjson's buffers small however long a document is.
//
// Thread safety: it belongs to one thread at a time.
#pragma once

#include <simdjson.h>

#include <charconv>
#include <optional>
#include <string_view>
#include <vector>

#include "dcp/internal/byte_buffer.h"

namespace dcp {

class JsonLine {
 public:
  using Element = simdjson::dom::element;
  struct Text {
    std::string_view text;
    std::uint64_t replaced_surrogates = 0;
  };

  explicit JsonLine(SpareMemory& spare) : texts_(spare) { reset_parser(); }

  // `line` has ByteBuffer's padding. Throws BadRecord unless it is an object, which lasts until the next
  // call.
  Element parse(std::string_view line);
  // The same for a text that may hold any JSON value.
  Element parse_value(std::string_view text);
  // Gives back the memory that an unusually large record took.
  void trim();
  // If the line had a number that simdjson refuses, such as NaN, all its numbers read as 0. This then returns
  // their texts in order, with a space after each. Otherwise it is empty.
  std::string_view blanked_numbers() const { return blanked_numbers_; }

  // Every key and string of the parsed line must go through this.
  Text restore(std::string_view string) const {
    if (lifted_.empty() || string.size() != kStandInBytes) return {string};
    std::size_t number = 0;
    std::from_chars(string.data(), string.data() + string.size(), number);
    return lifted_[number];
  }

  // Of a key that is given twice, the last value counts.
  std::optional<Element> find_child(Element parent, std::string_view name) const {
    std::optional<Element> found;
    if (!parent.is_object()) return found;
    for (const auto [key, value] : simdjson::dom::object(parent)) {
      if (restore(key).text == name) found = value;
    }
    return found;
  }
  std::vector<std::string_view> keys_of(Element object) const;

 private:
  // A lifted string leaves its number behind, padded to this size. No string that stays is as long.
  static constexpr std::size_t kStandInBytes = 48;

  void reset_parser();
  simdjson::error_code parse_json(std::string_view json, Element& root);
  void lift_strings(std::string_view line);
  Element parse_outline();

  simdjson::dom::parser parser_;
  ByteBuffer outline_;
  ByteBuffer texts_;
  std::vector<Text> lifted_;
  std::string blanked_numbers_;
};

// "null", "a number" and so on.
std::string_view describe(JsonLine::Element value);

}  // namespace dcp
