// The one reader of the JSON that dcp stores, and the JSON form of the values that several formats share.
//
// A stored file may be damaged, so this reader refuses two things that nlohmann::json accepts. One is deep
// nesting, which would overflow the stack. The other is a number that its integer cannot hold, such as 1.5,
// 1e300, or -1 for an unsigned integer. Every refusal is a StoredJson::exception.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "dcp/checksum.h"
#include "dcp/manifest.h"

namespace dcp {

// Throws a StoredJson::exception. `found` is the value, or the name of its type.
[[noreturn]] void refuse_stored_integer(const std::string& found, std::int64_t min, std::uint64_t max);

template <typename T, typename = void>
struct StoredSerializer : nlohmann::adl_serializer<T> {};

template <std::integral T>
  requires(!std::same_as<T, bool>)
struct StoredSerializer<T> : nlohmann::adl_serializer<T> {
  template <typename Json>
  static void from_json(const Json& in, T& value) {
    const auto take = [&](const auto* number) {
      if (!std::in_range<T>(*number)) return false;
      value = static_cast<T>(*number);
      return true;
    };
    if (in.is_number_unsigned()
            ? take(in.template get_ptr<const std::uint64_t*>())
            : in.is_number_integer() && take(in.template get_ptr<const std::int64_t*>())) {
      return;
    }
    refuse_stored_integer(in.is_number() ? in.dump() : in.type_name(), std::numeric_limits<T>::min(),
                          std::numeric_limits<T>::max());
  }
};

template <typename T>
  requires std::is_enum_v<T>
struct StoredSerializer<T> : nlohmann::adl_serializer<T> {
  template <typename Json>
  static void from_json(const Json& in, T& value) {
    value = static_cast<T>(in.template get<std::underlying_type_t<T>>());
  }
};

template <typename T>
struct StoredSerializer<std::optional<T>> {
  template <typename Json>
  static void to_json(Json& out, const std::optional<T>& value) {
    out = value ? Json(*value) : Json();
  }
  template <typename Json>
  static void from_json(const Json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.template get<T>());
  }
};

using StoredJson = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t,
                                        double, std::allocator, StoredSerializer>;

StoredJson parse_stored_json(std::string_view text);
StoredJson parse_stored_cbor(std::string_view bytes);

// DCP_STORED_MEMBERS(Type, member...) stores a struct as an object whose keys are the names of these members.
// With DCP_STORED_OPTIONAL_MEMBERS, a member keeps its value if its key is missing. The macros of
// nlohmann/json 3.11 do the same, but only for nlohmann::json.
#define DCP_WRITE_MEMBER(member) out[#member] = value.member;
#define DCP_READ_MEMBER(member) in.at(#member).get_to(value.member);
#define DCP_READ_OPTIONAL_MEMBER(member) \
  if (in.contains(#member)) DCP_READ_MEMBER(member)
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define DCP_STORED_STRUCT(read_member, Type, ...)                            \
  inline void to_json(StoredJson& out, const Type& value) {                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(DCP_WRITE_MEMBER, __VA_ARGS__)) \
  }                                                                          \
  inline void from_json(const StoredJson& in, Type& value) {                 \
    static_cast<void>(in.get_ref<const StoredJson::object_t&>());            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(read_member, __VA_ARGS__))      \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define DCP_STORED_MEMBERS(...) DCP_STORED_STRUCT(DCP_READ_MEMBER, __VA_ARGS__)
#define DCP_STORED_OPTIONAL_MEMBERS(...) DCP_STORED_STRUCT(DCP_READ_OPTIONAL_MEMBER, __VA_ARGS__)

DCP_STORED_MEMBERS(DatasetCounts, documents, empty_documents, sequences, tokens)
DCP_STORED_MEMBERS(Checksum, size_bytes, crc32)

}  // namespace dcp
