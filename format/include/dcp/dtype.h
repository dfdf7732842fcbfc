// The element types of a .bin file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "dcp/error.h"

namespace dcp {

// The values are the codes in the .idx header.
enum class DType : std::uint8_t { kUInt8 = 1, kInt8, kInt16, kInt32, kInt64, kFloat64, kFloat32, kUInt16 };

// Calls `visit(T{})` with the C++ type that `dtype` stands for.
template <typename Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visit) {
  // clang-format off
  switch (dtype) {
    case DType::kUInt8: return visit(std::uint8_t{});
    case DType::kInt8: return visit(std::int8_t{});
    case DType::kInt16: return visit(std::int16_t{});
    case DType::kInt32: return visit(std::int32_t{});
    case DType::kInt64: return visit(std::int64_t{});
    case DType::kFloat64: return visit(double{});
    case DType::kFloat32: return visit(float{});
    case DType::kUInt16: return visit(std::uint16_t{});
  }
  // clang-format on
  throw Error("unknown dtype");
}

template <typename T>
constexpr bool is_dtype(DType dtype) {
  return visit_dtype(dtype, [](auto value) { return std::is_same_v<T, decltype(value)>; });
}

constexpr std::size_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto value) { return sizeof(value); });
}

// Follows Megatron: 16 bits for a vocabulary of fewer than 65,500 entries, and 32 bits otherwise.
constexpr DType dtype_for_vocabulary(std::int64_t vocab_size) {
  return vocab_size < 65500 ? DType::kUInt16 : DType::kInt32;
}

// These functions use NumPy's names, such as "uint16" and "int32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::optional<DType> dtype_with_code(std::uint8_t code);

}  // namespace dcp
