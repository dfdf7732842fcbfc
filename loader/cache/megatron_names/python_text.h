// Values spelt as Python spells them, since Megatron hashes that text into its file names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dcp::index::python {

// As json.dumps(value, indent=4). The items and the members' values are JSON already.
using Members = std::vector<std::pair<std::string_view, std::string>>;
std::string json_object(const Members& members);
std::string json_list(const std::vector<std::string>& items);
std::string json_string(std::string_view text);

std::string json_integer(std::optional<std::int64_t> value);

// As str() of a list of strings.
std::string str_of(const std::vector<std::string>& strings);

}  // namespace dcp::index::python
