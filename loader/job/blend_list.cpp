#include "job/blend_list.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <cmath>
#include <format>
#include <iterator>
#include <optional>
#include <sstream>
#include <utility>

#include "dcp/data_options.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/internal/stored_json.h"
#include "dcp/text_file.h"

namespace dcp::index {
namespace {

// Megatron's limit, set by its 16-bit dataset index.
constexpr std::size_t kMaxDatasets = 32766;

std::vector<std::string> split_words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// As Python's float().
std::optional<double> parse_number(std::string word) {
  if (word.starts_with('_') || word.ends_with('_')) return std::nullopt;
  std::erase(word, '_');
  const char* const end = word.data() + word.size();
  double number = 0;
  const auto parsed = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

double parse_weight(const std::string& word, const std::string& prefix, const std::string& origin) {
  const std::optional<double> weight = parse_number(word);
  if (!weight || !std::isfinite(*weight) || *weight <= 0) {
    throw UsageError(std::format("{}: the weight \"{}\" of {} is not a positive number, such as 0.3 or 30{}",
                                 origin, word, prefix,
                                 weight == 0.0 ? ". To drop a dataset, leave it out of the list" : ""));
  }
  return *weight;
}

// Megatron takes a list with a mistyped weight for a list of prefixes.
bool is_meant_as_weight(const std::string& word) {
  const auto numeric = std::ranges::count_if(word, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  const bool plausible = parse_number(word) || 2 * static_cast<std::size_t>(numeric) >= word.size();
  return plausible && !word.contains('/') && !file_status(word + ".idx");
}

BlendList checked(BlendList list, const std::string& origin) {
  if (list.prefixes.size() > kMaxDatasets) {
    throw UsageError(
        std::format("{}: {} datasets are more than Megatron's limit of {}; join some with dcp-merge", origin,
                    list.prefixes.size(), kMaxDatasets));
  }
  for (const std::string& prefix : list.prefixes) {
    if (prefix.empty()) throw UsageError(origin + ": a prefix is empty");
  }
  return list;
}

BlendList not_empty(BlendList list, const std::string& path) {
  if (list.prefixes.empty()) throw UsageError(path + ": the file names no dataset");
  return list;
}

}  // namespace

BlendList parse_blend_list(const std::vector<std::string>& words, const std::string& origin) {
  std::vector<std::string> trimmed = words;
  for (std::string& word : trimmed) boost::trim(word);
  bool paired = trimmed.size() % 2 == 0;
  for (std::size_t i = 0; i < trimmed.size(); i += 2) paired = paired && parse_number(trimmed[i]);
  if (!paired && std::ranges::none_of(trimmed, is_meant_as_weight)) return checked({trimmed, {}, {}}, origin);

  BlendList list;
  for (std::size_t i = 0; i < trimmed.size(); i += 2) {
    if (i + 1 == trimmed.size() || (!paired && is_meant_as_weight(trimmed[i + 1]))) {
      throw UsageError(std::format(
          "{}: \"{}\" lacks its weight or its prefix. Give a weight before every prefix, or before none",
          origin, trimmed[i]));
    }
    list.weights.push_back(parse_weight(trimmed[i], trimmed[i + 1], origin));
    list.prefixes.push_back(trimmed[i + 1]);
  }
  return checked(std::move(list), origin);
}

BlendList read_data_args(const std::string& path) {
  return not_empty(parse_blend_list(split_words(read_text_file(path)), path), path);
}

std::array<BlendList, 3> read_per_split_data_args(const std::string& path) {
  std::array<BlendList, 3> lists;
  try {
    const auto json = parse_stored_json(read_text_file(path));
    for (const Split split : kSplits) {
      const StoredJson& value = json.at(std::string(name_of(split)));
      std::vector<std::string> words;
      if (value.is_string()) {
        words = split_words(value);
      } else {
        for (const auto& item : value)
          words.push_back(item.is_number() ? item.dump() : item.get<std::string>());
      }
      lists.at(std::to_underlying(split)) =
          parse_blend_list(words, std::format("{}: {}", path, name_of(split)));
    }
  } catch (const StoredJson::exception& error) {
    throw UsageError(std::format(
        "{}: expected a JSON object whose keys train, valid and test each hold a string, a list or null: {}",
        path, error.what()));
  }
  return lists;
}

BlendList read_data_file_list(const std::string& path) {
  BlendList list;
  std::istringstream lines(read_text_file(path));
  std::size_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string origin = std::format("{}:{}", path, ++number);
    const std::vector<std::string> words = split_words(line);
    if (words.empty()) continue;
    if (words.size() != 2 && words.size() != 3) {
      throw UsageError(std::format("{}: expected `weight prefix [corpus]` between spaces, but found \"{}\"",
                                   origin, boost::trim_copy(line).substr(0, 200)));
    }
    list.weights.push_back(parse_weight(words[0], words[1], origin));
    list.prefixes.push_back(words[1].substr(0, words[1].find(".bin")));
    list.corpora.push_back(words.back());  // A file without a corpus is one by itself.
  }
  return not_empty(checked(std::move(list), path), path);
}

}  // namespace dcp::index
