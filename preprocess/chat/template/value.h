// The values that a template works on. They behave as Python's do, and each remembers where it came from.
//
// A Value is 16 bytes, is cheap to copy and owns nothing. A string points to bytes that the caller keeps
// alive, and a list or a dict points into a Heap.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace dcp::jinja {

// A number that the caller chooses for a piece of input, such as one field of one message. The engine only
// carries the number to the output.
using Origin = uint32_t;
inline constexpr Origin kFromTemplate = 0;
inline constexpr Origin kMaxOrigin = (1U << 26) - 1;

// What happened to a piece of input on its way to the output. If several apply, the one listed last is kept.
enum class Form : uint8_t {
  kVerbatim,  // The bytes were copied, or a number, a boolean or None was printed.
  kChanged,   // The text was rewritten, for example by `upper` or `escape`.
  kJson,      // The value went through `tojson`.
  kRepr,      // The value was printed as Python prints the inside of a list or a dict.
};

// A run of bytes that have one origin.
struct Span {
  uint32_t begin;
  uint32_t end;
  Origin origin;
  Form form;
  // The part of the caller's string that gave these bytes. It points into that string, so that the caller can
  // tell which parts of a field were dropped. It is empty for the template's own text and for what is not a
  // string. The quotes that `tojson` puts around a string belong to the string's span.
  std::string_view source;
};

enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kFloat,
  kBigInteger,
  kString,
  kMarkup,  // A string that went through `safe` or `escape`. Adding a plain string to it escapes that string.
  kDict,
  kList,
  // Only a template makes the kinds below.
  kTuple,
  kKeysView,
  kValuesView,
  kItemsView,
  kRange,
  kIterator,
  kNamespace,
  kLoop,
  kMacro,
  kFunction,
  kMethod,
  kAbsent,  // An argument that was not given, or a spare place in a list. A template never sees it.
};

struct Member;
struct TextBuffer;

// A part of a string that the engine has built. The buffer knows the origins of its bytes.
struct TextPart {
  const char* data;
  TextBuffer* buffer;
  uint32_t offset;
};

class Value {
 public:
  // Makes an undefined value. A variable that is given this value counts as not given.
  constexpr Value() = default;

  static Value none(Origin origin = kFromTemplate) { return {Kind::kNone, 0, 0, origin}; }
  static Value boolean(bool value, Origin origin = kFromTemplate) {
    return {Kind::kBool, value ? 1U : 0U, 0, origin};
  }
  static Value integer(int64_t value, Origin origin = kFromTemplate) {
    return {Kind::kInteger, static_cast<uint64_t>(value), 0, origin};
  }
  static Value real(double value, Origin origin = kFromTemplate) {
    return {Kind::kFloat, std::bit_cast<uint64_t>(value), 0, origin};
  }
  // An integer that does not fit 64 bits, in decimal. A template can print it but cannot compute with it.
  static Value big_integer(std::string_view digits, Origin origin = kFromTemplate) {
    return object(Kind::kBigInteger, digits.data(), digits.size(), origin);
  }
  // The text must be valid UTF-8 and shorter than 4 GiB. It is not copied.
  static Value string(std::string_view text, Origin origin = kFromTemplate) {
    return object(Kind::kString, text.data(), text.size(), origin);
  }

  Kind kind() const { return static_cast<Kind>(tag_ & kKindMask); }
  bool is(Kind wanted) const { return kind() == wanted; }
  Origin origin() const { return tag_ >> kOriginShift; }
  // The bytes of a string, the items of a list or the members of a dict.
  uint32_t size() const { return size_; }

  int64_t as_integer() const { return static_cast<int64_t>(bits_); }  // A boolean gives 0 or 1.
  double as_real() const { return std::bit_cast<double>(bits_); }
  std::string_view text() const { return {is_built() ? as<TextPart>()->data : as<char>(), size_}; }
  std::span<const Value> items() const { return {as<Value>(), size_}; }
  inline std::span<const Member> members() const;

  // Only the engine needs the rest of this class.

  static Value object(Kind kind, const void* pointer, size_t size = 0, Origin origin = kFromTemplate) {
    return {kind, reinterpret_cast<uintptr_t>(pointer), static_cast<uint32_t>(size), origin};
  }
  // The name is kept for the message that a later use of the value gives.
  static Value undefined(std::string_view name) { return object(Kind::kUndefined, name.data(), name.size()); }
  static Value absent() { return {Kind::kAbsent, 0, 0, kFromTemplate}; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(static_cast<uintptr_t>(bits_));
  }

  bool is_given() const { return !is(Kind::kAbsent); }
  bool is_text() const { return is(Kind::kString) || is(Kind::kMarkup); }
  bool is_integral() const { return is(Kind::kBool) || is(Kind::kInteger); }
  bool is_number() const { return kind() >= Kind::kBool && kind() <= Kind::kBigInteger; }
  bool is_list_or_tuple() const { return is(Kind::kList) || is(Kind::kTuple); }
  bool is_view() const { return kind() >= Kind::kKeysView && kind() <= Kind::kItemsView; }
  bool has_items() const { return kind() >= Kind::kList && kind() <= Kind::kItemsView; }

  // A built string points to a TextPart. A built list is followed by spare places, into which it can grow.
  bool is_built() const { return (tag_ & kBuilt) != 0; }
  Value as_built() const { return with_tag(tag_ | kBuilt); }
  Value with_kind(Kind kind) const { return with_tag((tag_ & ~kKindMask) | static_cast<uint32_t>(kind)); }

 private:
  static constexpr uint32_t kKindMask = 31;
  static constexpr uint32_t kBuilt = 32;
  static constexpr uint32_t kOriginShift = 6;

  Value(Kind kind, uint64_t bits, uint32_t size, Origin origin)
      : bits_(bits), size_(size), tag_(static_cast<uint32_t>(kind) | origin << kOriginShift) {}

  Value with_tag(uint32_t tag) const {
    Value copy = *this;
    copy.tag_ = tag;
    return copy;
  }

  uint64_t bits_ = 0;
  uint32_t size_ = 0;
  uint32_t tag_ = 0;
};

struct Member {
  Value key;
  Value value;
};

std::span<const Member> Value::members() const { return {as<Member>(), size_}; }

// Python's name for the value's type, for messages.
std::string_view type_name(Value value);

// Finds the value of a dict's key, or returns null. The key must be a string, a number, a boolean or None.
const Value* find_member(Value dict, Value key);

// Keys and roles are short, and comparing them here is quicker than calling memcmp.
inline bool is_same_text(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size < 4 || size > 16) return a == b;
  const auto ends_match = [&](size_t bytes) {
    return std::memcmp(a.data(), b.data(), bytes) == 0 &&
           std::memcmp(a.data() + size - bytes, b.data() + size - bytes, bytes) == 0;
  };
  return size < 8 ? ends_match(4) : ends_match(8);
}

// Dicts with more members than this have a hash index.
inline constexpr size_t kMaxUnindexedMembers = 16;

inline const Value* find_member(Value dict, std::string_view key) {
  if (dict.size() > kMaxUnindexedMembers) return find_member(dict, Value::string(key));
  for (const Member& member : dict.members()) {
    if (member.key.size() == key.size() && member.key.is_text() && is_same_text(member.key.text(), key))
      return &member.value;
  }
  return nullptr;
}

}  // namespace dcp::jinja
