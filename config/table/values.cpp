// Reads the words of an option's value.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <format>
#include <span>

#include "dcp/config/option.h"
#include "dcp/error.h"
#include "dcp/internal/joined.h"

namespace dcp::config {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Returns std::errc() if all of `text` is one number that fits `value`.
template <typename Number>
std::errc read_number(std::string_view text, Number& value) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
}

// Returns 0 for an unknown unit.
std::uint64_t bytes_in(std::string unit) {
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.empty()) return 1;
  const std::size_t power = std::string_view("kmgtpe").find(unit.front());
  if (power == std::string_view::npos || (unit.size() > 1 && unit.substr(1) != "i")) return 0;
  std::uint64_t bytes = 1;
  for (std::size_t i = 0; i <= power; ++i) bytes *= unit.size() > 1 ? 1024 : 1000;
  return bytes;
}

}  // namespace

std::int64_t parse_integer(const Option& option, std::string_view word) {
  std::string digits(word);
  std::erase(digits, '_');
  std::int64_t value = 0;
  const std::errc error = read_number(digits, value);
  if (error == std::errc::invalid_argument)
    throw UsageError(std::format("{}: \"{}\" is not a whole number", option.name(), word));
  if (error != std::errc() || value < option.min || value > option.max) {
    throw UsageError(std::format("{}: \"{}\" is not a whole number in range, from {} to {}", option.name(),
                                 word, option.min, option.max));
  }
  return value;
}

double parse_number(const Option& option, std::string_view word) {
  double value = 0;
  if (read_number(word, value) != std::errc())
    throw UsageError(std::format("{}: \"{}\" is not a number", option.name(), word));
  return value;
}

std::uint64_t parse_size(const Option& option, std::string_view word) {
  const std::size_t unit_start = std::min(word.find_first_not_of("+0123456789 "), word.size());
  const std::uint64_t unit = bytes_in(std::string(trimmed(word.substr(unit_start))));
  std::uint64_t count = 0;
  if (unit == 0 || read_number(word.substr(0, unit_start), count) != std::errc() ||
      count > UINT64_MAX / unit) {
    throw UsageError(
        std::format("{}: \"{}\" is not a size. Give a whole number and a unit, such as 16GB or 512MiB",
                    option.name(), word));
  }
  return count * unit;
}

std::size_t parse_choice(const Option& option, std::string_view word) {
  const Words& choices = option.choices;
  if (const auto found = std::ranges::find(choices, word); found != choices.end())
    return found - choices.begin();
  throw UsageError(std::format("{} must be {}{}{}, not \"{}\"", option.name(),
                               joined(std::span(choices).first(choices.size() - 1), ", "),
                               choices.size() > 1 ? " or " : "", choices.back(), word));
}

}  // namespace dcp::config
