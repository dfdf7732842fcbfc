#include <algorithm>
#include <array>
#include <format>
#include <ranges>

#include "dcp/config/keywords.h"
#include "dcp/internal/joined.h"
#include "generate/generate.h"
#include "table/description.h"

namespace dcp::config {
namespace {

constexpr std::size_t kDocstringWidth = 100;

constexpr std::string_view kModuleStart = R"("""The keywords of each call, for editors and type checkers.

Generated from config/options. To update it, run: cmake --build build --target update_options
"""

# fmt: off
# ruff: noqa: E501

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

Path = str | PathLike[str]
# Prefixes, or a weight before each prefix, or pairs of a weight and a prefix.
Blend = Path | Sequence[float | Path | tuple[float, Path]]
)";

std::string annotation_of(const Option& option) {
  using enum Option::Type;
  if (option.type == kIgnored) return "object";
  if (!option.python_annotation.empty()) return option.python_annotation + " | None";
  if (!option.choices.empty()) return std::format("Literal[\"{}\"] | None", joined(option.choices, "\", \""));
  if (option.value_name == "JSON") return "object";
  constexpr std::array<std::string_view, 4> kPathNames = {"DIR", "FILE", "PATH", "PREFIX"};
  std::string_view type = std::ranges::contains(kPathNames, option.value_name) ? "Path" : "str";
  if (option.type != kText)
    type = option.type == kSwitch ? "bool" : option.type == kInteger ? "int" : "float";
  return option.is_list ? std::format("{0} | Sequence[{0}] | None", type) : std::format("{} | None", type);
}

std::string typed_key(const std::string& keyword, const Option& option, const std::string& doc) {
  const std::string key = std::format("    {}: {}\n", keyword, annotation_of(option));
  return doc.empty() ? key : key + wrapped(R"(""")" + doc + R"(""")", 4, kDocstringWidth);
}

std::string typed_keys(const Option& option) {
  const bool is_documented = option.is_implemented() && !option.help.empty();
  const std::string doc = is_documented ? with_keywords(full_help(option)) : "";
  std::string text;
  for (const std::string& name : option.names) {
    const std::string keyword = keyword_of(name);
    text += typed_key(keyword, option, doc);
    if (keyword.starts_with("no_"))
      text += typed_key(keyword.substr(3), option, is_documented ? "If False: " + doc : "");
  }
  return text;
}

}  // namespace

std::string keyword_types(const OptionTable& table) {
  std::string text(kModuleStart);
  for (const PythonCallInfo& call : kPythonCallInfos) {
    text += std::format("\n\nclass {}(TypedDict, total=False):\n", call.typed_dict);
    for (const Option& option : table.all_rows()) {
      if ((option.entry_points & call.entry_point) == 0 || option.type == Option::Type::kRefused) continue;
      const bool is_parameter =
          std::format(" {} ", call.parameters).contains(" " + keyword_of(option.name()) + " ");
      // A row for Python alone that has no help is private to the adapters.
      const bool is_private = (option.entry_points & kCommands) == 0 && option.help.empty();
      if (!is_parameter && !is_private) text += typed_keys(option);
    }
  }
  return text;
}

}  // namespace dcp::config
