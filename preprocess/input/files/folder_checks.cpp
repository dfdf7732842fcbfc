#include "input/files/folder_checks.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>
#include <format>
#include <map>
#include <optional>
#include <vector>

#include "dcp/error.h"
#include "input/files/input_files.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

// The words by which Hugging Face's datasets library tells splits apart.
constexpr std::pair<std::string_view, std::string_view> kSplitOfWord[] = {
    {"train", "train"},      {"training", "train"}, {"validation", "validation"},
    {"valid", "validation"}, {"val", "validation"}, {"dev", "validation"},
    {"test", "test"},        {"testing", "test"},   {"eval", "test"},
    {"evaluation", "test"}};

struct SplitName {
  std::string_view split;      // Empty if the name shows none.
  bool is_whole_name = false;  // As in "test-00001-of-00002", but not "unit_test".
};

SplitName split_in(const std::string& name) {
  std::vector<std::string> words;
  boost::split(words, boost::to_lower_copy(name), [](char c) { return c < 'a' || c > 'z'; });
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "of"; });
  SplitName found;
  for (const std::string& word : words) {
    for (const auto& [known, split] : kSplitOfWord) {
      if (word == known) found = {split, words.size() == 1};
    }
  }
  return found;
}

// A whole name counts for more than a word in one, and an inner name for more than an outer one.
SplitName split_of(const fs::path& relative) {
  SplitName found;
  for (const fs::path& part : relative.parent_path() / name_without_extensions(relative)) {
    const SplitName named = split_in(part);
    if (!named.split.empty() && (named.is_whole_name || !found.is_whole_name)) found = named;
  }
  return found;
}

}  // namespace

bool is_dcp_output(const fs::path& path) {
  const std::string name = path.filename();
  const auto ends_with_any = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
  };
  if (ends_with_any({".dcp", "_document.shards", ".dcp-staging", "GPTDataset_indices"}))
    return dcp::is_directory(path);
  if (name.contains("-dcp-") && ends_with_any({"-record.json", "-record.json.lock"})) return true;
  if (name.contains("Dataset-") && ends_with_any({"_index.npy", "-description.txt"})) return true;
  return ends_with_any(
      {"_document.bin", "_document.idx", "_loss_mask.bin", "_loss_mask.idx", ".dcp-staging.lock"});
}

void refuse_twins(const std::string& input, std::span<const fs::path> files) {
  std::map<fs::path, const fs::path*> by_stem;
  for (const fs::path& file : files) {
    const auto [other, is_new] = by_stem.emplace(file.parent_path() / name_without_extensions(file), &file);
    if (is_new) continue;
    throw Error(
        std::format("{}: {} and {} look like copies of one shard, which would be read twice. Remove one, or "
                    "give --input a "
                    "pattern for one kind, such as '*{}'. To read both, list the files",
                    input, other->second->string(), file.string(), file.extension().string()));
  }
}

void refuse_mixed_splits(const std::string& folder, std::span<const fs::path> files) {
  std::map<std::string_view, const fs::path*> by_split;
  std::optional<std::string_view> held_out;
  for (const fs::path& file : files) {
    const SplitName name = split_of(file.lexically_relative(folder));
    by_split.emplace(name.split, &file);
    if (name.is_whole_name && name.split != "train") held_out = name.split;
  }
  // Files whose names show no split are taken for training data where others are plainly held out.
  if (!held_out) by_split.erase("");
  if (by_split.size() < 2) return;
  throw Error(std::format(
      "{}: {} and {} look like different splits, which would be mixed in one dataset. Give --input the files "
      "of one split, as a pattern such as 'train*' or a subfolder. To read them all, list the files",
      folder, by_split.begin()->second->string(), by_split.rbegin()->second->string()));
}

}  // namespace dcp
