#include "bindings/keywords.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "bindings/bindings.h"
#include "dcp/error.h"
#include "dcp/internal/joined.h"
#include "training/job_flags.h"

namespace dcp::python {
namespace {

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

[[noreturn]] void fail_unknown(CLI::App& app, const std::string& keyword) {
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back(replaced(name, '-', '_'));
  }
  const auto close = nb::cast<std::vector<std::string>>(
      nb::module_::import_("difflib").attr("get_close_matches")(keyword, known, 1));
  const std::string hint = close.empty() ? "" : std::format("; did you mean {}?", close.front());
  throw nb::type_error(std::format("unexpected keyword {}{}", keyword, hint).c_str());
}

bool is_text(nb::handle value) {
  return nb::isinstance<nb::str>(value) || nb::isinstance<nb::bytes>(value) ||
         nb::hasattr(value, "__fspath__");
}

// The text that a job script would hold. It has no exponents, which --split cannot take.
std::string word_of(nb::handle value) {
  nb::object text = is_text(value) ? nb::borrow(value) : nb::object(nb::str(value));
  if (nb::isinstance<nb::float_>(value)) {
    text = nb::module_::import_("decimal").attr("Decimal")(text).attr("__format__")("f");
  }
  const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(text));
  return {bytes.c_str(), bytes.size()};
}

// A list may hold lists, such as pairs of weight and prefix, which are laid end to end.
std::vector<std::string> words_of(const std::string& keyword, nb::handle value, int depth = 0) {
  if (is_text(value) || !nb::hasattr(value, "__iter__")) return {word_of(value)};
  if (nb::hasattr(value, "tolist"))
    return words_of(keyword, value.attr("tolist")(), depth);  // An array or a tensor.
  // A set or a glob may have another order on another rank.
  if (depth == 2 || !nb::isinstance(value, nb::module_::import_("collections.abc").attr("Sequence"))) {
    const auto type = nb::cast<std::string>(value.type().attr("__name__"));
    throw UsageError(
        std::format("{} takes texts, paths, numbers or a list of them, not a {}", keyword, type));
  }
  std::vector<std::string> words;
  for (const nb::handle item : value) words.append_range(words_of(keyword, item, depth + 1));
  return words;
}

void give(CLI::App& app, const std::string& keyword, nb::handle value) {
  const std::string name = replaced(keyword, '_', '-');
  CLI::Option* const plain = app.get_option_no_throw("--" + name);
  CLI::Option* const option = plain != nullptr ? plain : app.get_option_no_throw("--no-" + name);
  if (option == nullptr) fail_unknown(app, keyword);
  if (value.is_none()) return;

  const bool is_bool = nb::isinstance<nb::bool_>(value);
  const bool needs_bool = plain == nullptr || option->get_items_expected_max() == 0;
  if (is_bool ? option->get_items_expected_min() > 0 : needs_bool) {
    throw UsageError(std::format("{} {} True or False", keyword, is_bool ? "takes a value, not" : "must be"));
  }
  if (is_bool) {
    if (nb::cast<bool>(value) == (plain != nullptr)) option->add_result("true");
    return;
  }
  const std::vector<std::string> words = words_of(keyword, value);
  if (words.empty()) throw UsageError(keyword + " is an empty list; give None to leave it out");
  if (option->get_items_expected_max() > 1) {
    option->add_result(words);
  } else {
    option->add_result(joined(words, ","));
  }
}

}  // namespace

void parse_keywords(tools::Command& command, const nb::dict& keywords) {
  CLI::App& app = command.flags();
  for (const char* name : {"--help", "--version", "--ignore-unknown", "--json"}) {
    if (CLI::Option* option = app.get_option_no_throw(name)) app.remove_option(option);
  }
  try {
    // Values go straight to their options, so that none can be taken for a flag.
    for (const auto [keyword, value] : keywords) give(app, nb::cast<std::string>(keyword), value);
    command.parse({});
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
}

void bind_flags(nb::module_& module) {
  module.def("flag_treatments", [](const std::vector<std::string>& flags) {
    constexpr std::array kKinds = {"implemented", "refused", "harmless", "unknown"};
    tools::Command command("dcp_data", "");
    const tools::JobFlags job(command);
    command.flags().add_flag("--reset-attention-mask");  // A Loader declares it for itself.
    nb::dict treatments;
    for (const std::string& flag : flags) {
      const auto [kind, reason] = command.treatment_of(flag);
      treatments[nb::cast(flag)] = nb::make_tuple(kKinds.at(std::to_underlying(kind)), reason);
    }
    return treatments;
  });
}

}  // namespace dcp::python
