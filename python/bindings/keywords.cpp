#include "bindings/keywords.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <format>

#include "bindings/bindings.h"
#include "dcp/config/command_line.h"
#include "dcp/config/keywords.h"
#include "dcp/error.h"
#include "dcp/internal/joined.h"
#include "dcp/internal/printable.h"

namespace dcp::python {
namespace {

using config::Option;

// In a Megatron job the user has typed flags, so messages must keep naming flags.
std::atomic<bool> messages_name_flags = false;

[[noreturn]] void fail_unknown(const config::OptionTable& table, const std::string& keyword) {
  std::vector<std::string> known;
  for (const Option* option : table.options()) {
    for (const std::string& name : option->names) known.push_back(config::keyword_of(name));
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

// The table reads every value from text. A float is written without an exponent, because `split` cannot take
// one.
std::string word_of(nb::handle value) {
  nb::object text = is_text(value) ? nb::borrow(value) : nb::object(nb::str(value));
  if (nb::isinstance<nb::float_>(value)) {
    text = nb::module_::import_("decimal").attr("Decimal")(text).attr("__format__")("f");
  }
  const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(text));
  return {bytes.c_str(), bytes.size()};
}

// A list may hold lists, such as pairs of weight and prefix, which are flattened.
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

void give(config::OptionTable& table, const std::string& keyword, nb::handle value) {
  const Option* const plain = table.find(config::flag_of(keyword));
  const Option* const option = plain != nullptr ? plain : table.find(config::flag_of("no_" + keyword));
  if (option == nullptr) fail_unknown(table, keyword);
  if (value.is_none()) return;

  const bool is_switch = option->type == Option::Type::kSwitch;
  if (nb::isinstance<nb::bool_>(value)) {
    const bool has_bare_value = !option->bare_value.empty();
    if (option->is_implemented() && !is_switch && !has_bare_value)
      throw UsageError(keyword + " takes a value, not True or False");
    if (nb::cast<bool>(value) == (plain != nullptr))
      table.give(*option, has_bare_value ? config::Words{option->bare_value} : config::Words());
    return;
  }
  if (is_switch || plain == nullptr) throw UsageError(keyword + " must be True or False");
  if (option->value_name == "JSON" && !is_text(value))
    return table.give(*option, {word_of(nb::module_::import_("json").attr("dumps")(value))});
  const config::Words words = words_of(keyword, value);
  if (words.empty()) throw UsageError(keyword + " is an empty list; give None to leave it out");
  // For an option with one value, such as split=[98, 1, 1], a list stands for its elements joined with
  // commas.
  table.give(*option, option->is_list ? words : config::Words{joined(words, ",")});
}

nb::tuple treatment_of(const config::OptionTable& table, const std::string& flag) {
  const Option* const option = table.find(flag);
  if (option == nullptr)
    return nb::make_tuple(config::is_harmless_megatron_flag(flag) ? "harmless" : "unknown", "");
  if (option->type == Option::Type::kRefused) return nb::make_tuple("refused", option->help);
  return nb::make_tuple(option->is_implemented() ? "implemented" : "harmless", "");
}

}  // namespace

config::Settings parse_keywords(config::EntryPoint call, const nb::dict& keywords) {
  config::Settings settings;
  config::OptionTable table(call, settings);
  for (const auto [keyword, value] : keywords) give(table, nb::cast<std::string>(keyword), value);
  table.store();
  table.check();
  return settings;
}

nb::object to_message(std::string_view text) {
  return to_str(printable_lines(messages_name_flags ? std::string(text) : config::with_keywords(text)));
}

void bind_keywords(nb::module_& module) {
  module.def("name_flags_in_messages", [] { messages_name_flags = true; });
  module.def("flag_treatments", [](const std::vector<std::string>& flags) {
    config::Settings settings;
    const config::OptionTable table(config::kPythonLoader, settings);
    nb::dict treatments;
    for (const std::string& flag : flags) treatments[nb::cast(flag)] = treatment_of(table, flag);
    return treatments;
  });
}

}  // namespace dcp::python
