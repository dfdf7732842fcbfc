// Renders many templates in one process, for the tests that compare the engine with Jinja2.
//
// Each line of input is JSON. A list of objects replaces the sets of variables. A string is a template, which
// is rendered with each set in turn. Each result is a line of JSON: the text with its generation blocks and
// the bytes that the template itself wrote, or an error.

#include <deque>
#include <format>
#include <iostream>
#include <string>

#include "support/cpp/template_values.h"

namespace dcp::jinja {
namespace {

std::string json_string(std::string_view text) {
  Heap heap;
  return std::string(to_json(heap, Value::string(text)).text());
}

void print_error(const TemplateError& error, bool is_from_parsing) {
  static constexpr std::string_view kCauses[] = {"syntax", "unsupported", "raised", "failed", "limit"};
  std::cout << std::format(R"({{"error": "{}", "parsing": {}, "line": {}, "reason": {}}})",
                           kCauses[static_cast<size_t>(error.cause())], is_from_parsing, error.line(),
                           json_string(error.reason()))
            << '\n';
}

// The text goes out as raw bytes after its line, so that the engine's own JSON cannot hide a fault.
void print_rendering(const Rendering& rendering) {
  check_rendering(rendering);
  std::string own_text;
  for (const Span& span : rendering.spans) {
    if (span.origin == kFromTemplate) own_text += rendering.text.substr(span.begin, span.end - span.begin);
  }
  std::cout << R"({"bytes": )" << rendering.text.size() << R"(, "own_bytes": )" << own_text.size()
            << R"(, "generations": [)";
  for (const Range& range : rendering.generations) {
    std::cout << (&range == rendering.generations.data() ? "[" : ", [") << range.begin << ", " << range.end
              << "]";
  }
  std::cout << "]}\n" << rendering.text << own_text;
}

void render_each(std::string_view source, const std::deque<JsonVariables>& sets) {
  const std::time_t seconds = 1'738'591'509;  // 14:05:09 on 3 February 2025.
  std::tm time{};
  gmtime_r(&seconds, &time);
  try {
    Renderer renderer(Template::parse(source));
    renderer.set_time(time);
    for (const JsonVariables& set : sets) {
      try {
        print_rendering(renderer.render(set.variables()));
      } catch (const TemplateError& error) {
        print_error(error, false);
      }
    }
  } catch (const TemplateError& error) {
    for (size_t i = 0; i < sets.size(); ++i) print_error(error, true);
  }
}

}  // namespace
}  // namespace dcp::jinja

int main() try {
  std::ios::sync_with_stdio(false);
  simdjson::dom::parser parser;
  std::deque<dcp::jinja::JsonVariables> sets;
  for (std::string line; std::getline(std::cin, line);) {
    const simdjson::dom::element request = parser.parse(line);
    if (request.is_string()) {
      dcp::jinja::render_each(request.get_string(), sets);
      continue;
    }
    sets.clear();
    const simdjson::dom::array objects = request;
    for (const auto object : objects) sets.emplace_back(object);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
