// What every kind of input is reduced to.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/error.h"

namespace dcp {

struct Record {
  // For each key, its text or the texts of its list: valid UTF-8, followed by kTextPadding readable bytes.
  std::vector<std::vector<std::string_view>> fields;
  std::uint64_t replaced_surrogates = 0;
  // With ReadSettings::as_json, only this is set: unchecked JSON, with ByteBuffer's padding.
  std::string_view json;
};

// A fault of one record, which does not keep the next from being read. The message is the cause alone.
class BadRecord : public Error {
 public:
  using Error::Error;
};

// Under --on-error skip, a record without text is an ordinary result, and may be most of a file. Throwing for
// each would take longer than tokenizing it.
template <typename T>
using RecordResult = std::expected<T, BadRecord>;

BadRecord missing_key(std::string_view key, const std::vector<std::string_view>& present);
BadRecord too_large(std::uint64_t max_record_bytes);
// `found` is "null", "a number" and so on.
BadRecord not_text(std::string_view key, std::string_view found, bool in_list);

// Follows a key such as "meta.title" with `find_child(node, name)`. A name that itself holds dots comes
// first, since that is all that Megatron looks for.
template <typename Node, typename FindChild>
std::optional<Node> follow_key(const Node& node, std::string_view key, const FindChild& find_child) {
  if (std::optional<Node> found = find_child(node, key)) return found;
  for (std::size_t dot = key.find('.'); dot != std::string_view::npos; dot = key.find('.', dot + 1)) {
    const std::optional<Node> child = find_child(node, key.substr(0, dot));
    if (!child) continue;
    if (std::optional<Node> found = follow_key(*child, key.substr(dot + 1), find_child)) return found;
  }
  return std::nullopt;
}

}  // namespace dcp
