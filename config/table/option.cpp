#include "dcp/config/option.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace dcp::config {

const CommandInfo& command_info(EntryPoint command) {
  const auto found = std::ranges::find(kCommandInfos, command, &CommandInfo::entry_point);
  if (found == std::end(kCommandInfos)) throw std::logic_error("kCommandInfos lacks a command");
  return *found;
}

Option& Option::alias(std::string other_name) {
  names.push_back(std::move(other_name));
  return *this;
}

Option& Option::only(EntryPoints takers) {
  entry_points = takers;
  return *this;
}

Option& Option::hidden() {
  is_hidden = true;
  return *this;
}

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::accumulates() {
  is_accumulating = true;
  return *this;
}

Option& Option::if_bare(std::string value) {
  bare_value = std::move(value);
  return *this;
}

Option& Option::one_of(Words allowed) {
  choices = std::move(allowed);
  return *this;
}

Option& Option::range(std::int64_t least, std::int64_t most) {
  min = least;
  max = most;
  return *this;
}

Option& Option::needs(std::string other) {
  needed.push_back(std::move(other));
  return *this;
}

Option& Option::excludes(const Words& others) {
  excluded.append_range(others);
  return *this;
}

Option& Option::default_is(std::string text) {
  default_text = std::move(text);
  return *this;
}

Option& Option::python_type(std::string annotation) {
  python_annotation = std::move(annotation);
  return *this;
}

bool GivenOptions::operator()(std::string_view name) const {
  const auto found = is_given_.find(name);
  if (found == is_given_.end())
    throw std::logic_error("the table of options has no row " + std::string(name));
  return found->second;
}

}  // namespace dcp::config
