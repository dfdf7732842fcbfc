#include "input/remote_inputs.h"

#include <fnmatch.h>

#include <format>
#include <ranges>
#include <utility>

namespace dcp {

// It lists one level at a time, so that it never lists a folder that the pattern does not cover.
std::vector<ObjectEntry> match_objects(const std::string& pattern) {
  const std::size_t root_end = pattern.rfind('/', pattern.find_first_of("*?["));
  std::vector<ObjectEntry> matches = {{pattern.substr(0, root_end), true}};
  for (const auto part : std::views::split(std::string_view(pattern).substr(root_end + 1), '/')) {
    const std::string name_pattern(std::from_range, part);
    std::erase_if(matches, [](const ObjectEntry& match) { return !match.is_directory; });
    if (name_pattern.empty()) continue;
    for (const ObjectEntry& folder : std::exchange(matches, {})) {
      for (const ObjectEntry& entry : list_objects(folder.name)) {
        if (::fnmatch(name_pattern.c_str(), entry.name.c_str(), FNM_PERIOD) == 0)
          matches.push_back({std::format("{}/{}", folder.name, entry.name), entry.is_directory});
      }
    }
  }
  return matches;
}

}  // namespace dcp
