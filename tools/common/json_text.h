// How the commands write JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <print>
#include <string>

#include "dcp/config/summary.h"

namespace dcp::tools {

using Json = nlohmann::ordered_json;
using config::to_text;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline void print_json(const Json& json) { std::println("{}", to_text(json)); }

}  // namespace dcp::tools
