// Gives a template its variables from JSON, and checks the origins in what it renders.
#pragma once

#include <simdjson.h>

#include <deque>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "chat/template/template.h"

namespace dcp::jinja {

// The members of a JSON object as variables. Every value and every key has an origin of its own.
class JsonVariables {
 public:
  explicit JsonVariables(simdjson::dom::element object) { add_all(object); }
  explicit JsonVariables(const std::string& json) {
    simdjson::dom::parser parser;
    add_all(parser.parse(json).value());
  }

  const std::vector<Variable>& variables() const { return variables_; }
  // Returns the origin's place in the JSON, such as "messages.0.content".
  const std::string& path(Origin origin) const { return paths_.at(origin); }

 private:
  void add_all(simdjson::dom::element object) {
    const simdjson::dom::object members = object;
    for (const auto [name, value] : members)
      variables_.push_back({heap_.copy(name), convert(value, std::string(name))});
  }

  Origin add_origin(const std::string& path) {
    paths_.push_back(path);
    return paths_.size() - 1;
  }

  Value convert(simdjson::dom::element element, const std::string& path) {
    const Origin origin = add_origin(path);
    if (element.is_null()) return Value::none(origin);
    if (element.is_bool()) return Value::boolean(element.get_bool(), origin);
    if (element.is_int64()) return Value::integer(element.get_int64(), origin);
    if (element.is_uint64())
      return Value::big_integer(heap_.copy(std::to_string(element.get_uint64().value())), origin);
    if (element.is_double()) return Value::real(element.get_double(), origin);
    if (element.is_string()) return Value::string(heap_.copy(element.get_string()), origin);
    if (element.is_array()) {
      const simdjson::dom::array array = element;
      std::vector<Value> items;
      for (const auto item : array) items.push_back(convert(item, path + "." + std::to_string(items.size())));
      return heap_.list(items, origin);
    }
    const simdjson::dom::object object = element;
    std::vector<Member> members;
    for (const auto [key, value] : object) {
      const std::string inner = path + "." + std::string(key);
      members.push_back({Value::string(heap_.copy(key), add_origin(inner + ":key")), convert(value, inner)});
    }
    return heap_.dict(members, origin);
  }

  Heap heap_;
  std::deque<std::string> paths_ = {"template"};
  std::vector<Variable> variables_;
};

// Throws std::logic_error unless the rendering keeps the promises of template.h.
inline void check_rendering(const Rendering& rendering) {
  const auto require = [](bool holds, const char* claim) {
    if (!holds) throw std::logic_error(std::string("it is not true that ") + claim);
  };
  require(simdjson::validate_utf8(rendering.text.data(), rendering.text.size()), "the text is UTF-8");
  uint32_t end = 0;
  for (const Span& span : rendering.spans) {
    require(span.begin == end && span.end > end, "the spans follow each other");
    require(span.origin != kFromTemplate || span.source.empty(), "the template's text has no source");
    require(span.form != Form::kVerbatim || span.source.empty() ||
                span.source == rendering.text.substr(span.begin, span.end - span.begin),
            "a verbatim span equals its source");
    end = span.end;
  }
  require(end == rendering.text.size(), "the spans cover the text");
  std::vector<uint32_t> open_ends = {end};
  for (const Iteration& pass : rendering.iterations) {
    require(pass.depth < open_ends.size(), "a nested pass follows the pass around it");
    open_ends.resize(pass.depth + 1);
    require(pass.begin < pass.end && pass.end <= open_ends.back(), "a pass lies inside the pass around it");
    open_ends.push_back(pass.end);
  }
}

}  // namespace dcp::jinja
