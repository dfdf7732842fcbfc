// How the commands write JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <print>
#include <string>

#include "dcp/config/summary.h"
#include "dcp/origins.h"

namespace dcp::tools {

using Json = nlohmann::ordered_json;
using config::to_text;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json describe_origin(const std::optional<DocumentOrigin>& origin) {
  return {{"file", origin ? Json(origin->file) : Json()}, {"line", origin ? Json(origin->line) : Json()}};
}

inline void print_json(const Json& json) { std::println("{}", to_text(json)); }

}  // namespace dcp::tools
