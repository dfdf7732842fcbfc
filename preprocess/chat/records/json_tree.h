// A chat record as a tree of plain values. Tables often store part of a record as JSON text, such as its
// tools or the arguments of a call, so one tree can hold the values of several JSON texts.
//
// Thread safety: a tree belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/byte_buffer.h"

namespace dcp {

struct JsonNode {
  enum class Kind : std::uint8_t { kNull, kBool, kInteger, kFloat, kBigInteger, kString, kList, kObject };

  Kind kind = Kind::kNull;
  std::string_view key;             // The node's name in the object that holds it.
  std::string_view text;            // A string's bytes, or a big integer's digits.
  std::span<const JsonNode> items;  // The elements of a list, or the members of an object.
  std::int64_t integer = 0;         // A boolean is 0 or 1.
  double real = 0;

  bool is_null() const { return kind == Kind::kNull; }
  bool is_string() const { return kind == Kind::kString; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_object() const { return kind == Kind::kObject; }
  // Whether this is null, "", an empty list, or the text of an empty list.
  bool is_blank() const;
  // Whether this is the number or the boolean that Python would call equal to `number`.
  bool equals(int number) const;

  // Returns the last member with this name. A null counts as no member, since that is how tables store one.
  const JsonNode* find(std::string_view name) const;
  // Returns the member with the first of these names that the object has.
  const JsonNode* find_any(std::initializer_list<std::string_view> names) const;
  // Returns "null", "a number" and so on, for an error message.
  std::string_view describe() const;

  // Compares the values and ignores the nodes' own keys.
  bool operator==(const JsonNode& other) const;
};

class JsonTree {
 public:
  explicit JsonTree(SpareMemory& spare);
  ~JsonTree();

  // Forgets all earlier nodes and parses an object. `line` has ByteBuffer's padding. Members that are not
  // among `keys` read as null, unless `keys` is empty. Throws BadRecord.
  const JsonNode& parse_record(std::string_view line, std::span<const std::string> keys);
  // Parses a string of the record. Returns null if the string is not JSON.
  const JsonNode* parse_text(std::string_view text);
  // Returns the pieces end to end. The result lasts as long as the nodes do.
  std::string_view join(std::span<const std::string_view> pieces, std::string_view separator = {});
  // Returns a list with copies of these nodes.
  const JsonNode& list(std::span<const JsonNode> items);

  // The lone surrogates that became U+FFFD since parse_record() was called.
  std::uint64_t replaced_surrogates() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dcp
