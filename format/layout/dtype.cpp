#include "dcp/dtype.h"

#include <algorithm>
#include <array>

namespace dcp {
namespace {

// In the order of the codes, which start at 1.
constexpr std::array<std::string_view, 8> kNames = {"uint8", "int8",    "int16",   "int32",
                                                    "int64", "float64", "float32", "uint16"};

}  // namespace

std::string_view name_of(DType dtype) { return kNames.at(static_cast<std::size_t>(dtype) - 1); }

std::optional<DType> dtype_named(std::string_view name) {
  return dtype_with_code(std::find(kNames.begin(), kNames.end(), name) - kNames.begin() + 1);
}

std::optional<DType> dtype_with_code(std::uint8_t code) {
  if (code < 1 || code > kNames.size()) return std::nullopt;
  return static_cast<DType>(code);
}

}  // namespace dcp
