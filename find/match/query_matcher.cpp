#include "match/query_matcher.h"

#include <algorithm>

namespace dcp::finding {
namespace {

bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

// The characters from U+3000 to U+9FFF are those of Chinese and Japanese, which have no spaces between words.
bool starts_ideograph(char byte) {
  return static_cast<std::uint8_t>(byte) >= 0xE3 && static_cast<std::uint8_t>(byte) <= 0xE9;
}

void split_into_words(std::string_view text, std::vector<std::string_view>& words) {
  constexpr std::size_t kIdeographBytes = 3;
  const auto ends_word = [](char byte) { return is_space(byte) || starts_ideograph(byte); };
  words.clear();
  while (true) {
    text = {std::ranges::find_if_not(text, is_space), text.end()};
    if (text.empty()) return;
    words.push_back(starts_ideograph(text.front())
                        ? text.substr(0, kIdeographBytes)
                        : std::string_view(text.begin(), std::ranges::find_if(text, ends_word)));
    text.remove_prefix(words.back().size());
  }
}

}  // namespace

QueryMatcher::QueryMatcher(std::span<const std::string> queries, int words)
    : patterns_(cut_into_runs(queries, words)) {}

std::span<const std::string_view> QueryMatcher::cut_into_runs(std::span<const std::string> queries,
                                                              int words) {
  for (const std::string& query : queries) texts_ += query;
  texts_.append(kMatchPadding, '\0');
  std::string_view rest = texts_;
  std::vector<std::string_view> parts;
  for (std::uint32_t query = 0; query < queries.size(); ++query) {
    const std::string_view text = rest.substr(0, queries[query].size());
    rest.remove_prefix(text.size());
    longest_query_ = std::max(longest_query_, text.size());
    words == 0 ? parts.assign(text.empty() ? 0 : 1, text) : split_into_words(text, parts);
    // A query with fewer words than a run is one run.
    const std::size_t length = std::min<std::size_t>(std::max(words, 1), parts.size());
    for (std::size_t first = 0; length > 0 && first + length <= parts.size(); ++first) {
      runs_.emplace_back(parts[first].begin(), parts[first + length - 1].end());
      query_of_run_.push_back(query);
    }
  }
  return runs_;
}

}  // namespace dcp::finding
