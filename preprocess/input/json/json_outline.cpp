#include "input/json/json_outline.h"

#include <algorithm>
#include <format>

#include "input/record.h"

namespace dcp {
namespace {

std::size_t closing_quote(std::string_view line, std::size_t opening) {
  std::size_t i = opening + 1;
  while (i < line.size() && line[i] != '"') i += line[i] == '\\' ? 2 : 1;
  return i;
}

bool is_python_number(std::string_view word) {
  const auto take = [&](std::string_view choices) {
    const bool found = !word.empty() && choices.contains(word[0]);
    word.remove_prefix(found ? 1 : 0);
    return found;
  };
  const auto take_digits = [&] {
    const std::size_t before = word.size();
    word.remove_prefix(std::min(word.find_first_not_of("0123456789"), before));
    return word.size() < before;
  };
  if (word == "NaN") return true;
  take("-");
  if (word == "Infinity") return true;
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (!take("eE")) return word.empty();
  take("+-");
  return take_digits() && word.empty();
}

bool closes_next(std::string_view rest) {
  const std::size_t next = rest.find_first_not_of(" \t\r\n");
  return next != std::string_view::npos && (rest[next] == '}' || rest[next] == ']');
}

void check_nothing_follows(std::string_view rest) {
  const std::size_t next = rest.find_first_not_of(" \t\r\n");
  if (next == std::string_view::npos) return;
  if (rest[next] != '{') throw BadRecord("invalid JSON: the line goes on after its record");
  throw BadRecord(rest[0] == '\r'
                      ? "the lines end in a lone carriage return; convert them with tr '\\r' '\\n'"
                      : "there are two records on one line");
}

}  // namespace

void check_json_outline(std::string_view line) {
  if (line.find_first_not_of(" \t\r\n") != line.find_first_of("{[")) {
    throw BadRecord("invalid JSON: the line does not start with {, as a record does");
  }
  std::size_t depth = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') {
      i = closing_quote(line, i);
    } else if ((line[i] == '{' || line[i] == '[') && ++depth > kMostJsonLevels) {
      throw BadRecord(
          std::format("the record is nested deeper than the limit of {} levels", kMostJsonLevels));
    } else if (line[i] == ',' && closes_next(line.substr(i + 1))) {
      throw BadRecord("invalid JSON: there is a comma before a closing bracket");
    } else if ((line[i] == '}' || line[i] == ']') && depth > 0) {
      if (--depth == 0) return check_nothing_follows(line.substr(i + 1));
    }
  }
  if (depth != 0) {
    throw BadRecord("invalid JSON: the line ends inside its record. JSONL has one whole record on each line");
  }
}

void blank_json_numbers(std::span<char> line, std::string& numbers) {
  const std::string_view text(line.data(), line.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      i = closing_quote(text, i);
      continue;
    }
    const std::size_t end = std::min(text.find_first_of("\"{}[]:, \t\r\n", i), text.size());
    if (end == i) continue;
    if (is_python_number(text.substr(i, end - i))) {
      numbers.append(text.substr(i, end - i)).push_back(' ');
      std::ranges::fill(line.subspan(i, end - i), ' ');
      line[i] = '0';
    }
    i = end - 1;
  }
}

}  // namespace dcp
