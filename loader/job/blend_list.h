// Reads the lists in which users name their sources and weights.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace dcp::index {

struct BlendList {
  std::vector<std::string> prefixes;
  std::vector<double> weights;       // Empty, or one for each prefix.
  std::vector<std::string> corpora;  // Only from --data-file-list.
};

// Prefixes, or weights and prefixes in turn. `origin` names the flag or file in errors.
BlendList parse_blend_list(const std::vector<std::string>& words, const std::string& origin);
BlendList read_data_args(const std::string& path);
std::array<BlendList, 3> read_per_split_data_args(const std::string& path);
BlendList read_data_file_list(const std::string& path);

}  // namespace dcp::index
