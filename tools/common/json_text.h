// How the commands write JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <print>
#include <string>

#include "dcp/internal/printable.h"

namespace dcp::tools {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// File names and decoded text need not be UTF-8.
inline std::string to_text(const Json& json) {
  return printable_json(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

inline void print_json(const Json& json) { std::println("{}", to_text(json)); }

}  // namespace dcp::tools
