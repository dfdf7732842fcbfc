#include "cache/megatron_names/python_text.h"

#include <nlohmann/json.hpp>

#include <format>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/joined.h"

namespace dcp::index::python {
namespace {

std::string enclose(char open, const std::vector<std::string>& items, char close) {
  constexpr std::string_view kNewLine = "\n    ";
  std::string text(1, open);
  for (std::string_view rest : items) {
    text.append(kNewLine);
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
         rest.remove_prefix(end + 1)) {
      text.append(rest.substr(0, end)).append(kNewLine);
    }
    text.append(rest).append(",");
  }
  if (!items.empty()) text.back() = '\n';
  text += close;
  return text;
}

std::string repr_of(const std::string& text) {
  const char quote = text.contains('\'') && !text.contains('"') ? '"' : '\'';
  std::string repr(1, quote);
  for (const char c : text) {
    if (c == quote || c == '\\') {
      repr += {'\\', c};
    } else if (c == '\n' || c == '\r' || c == '\t') {
      repr += {'\\', c == '\n' ? 'n' : c == '\r' ? 'r' : 't'};
    } else if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      repr += std::format("\\x{:02x}", static_cast<int>(c));
    } else {
      repr += c;
    }
  }
  return repr + quote;
}

}  // namespace

std::string json_object(const Members& members) {
  std::vector<std::string> items;
  items.reserve(members.size());
  for (const auto& [key, value] : members) items.push_back(std::format("\"{}\": {}", key, value));
  return enclose('{', items, '}');
}

std::string json_list(const std::vector<std::string>& items) { return enclose('[', items, ']'); }

std::string json_string(std::string_view text) {
  try {
    return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true);
  } catch (const nlohmann::json::type_error&) {
    throw UsageError(std::format("{} is not valid UTF-8, so it cannot enter the cache's names", text));
  }
}

std::string json_integer(std::optional<std::int64_t> value) {
  return value ? std::to_string(*value) : "null";
}

std::string str_of(const std::vector<std::string>& strings) {
  return std::format("[{}]", joined(strings | std::views::transform(repr_of), ", "));
}

}  // namespace dcp::index::python
