#include "queries.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/locale/utf.hpp>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/record_texts.h"
#include "dcp/text_file.h"

namespace dcp {
namespace {

bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (auto at = text.begin(); at != text.end();) {
    const utf::code_point code = utf::utf_traits<char>::decode(at, text.end());
    if (code == utf::illegal || code == utf::incomplete) return false;
  }
  return true;
}

std::string_view without_outer_spaces(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string name_of_query(const std::vector<Query>& queries, std::size_t number) {
  const Query& query = queries[number];
  if (!query.file.empty()) return std::format("the query at {}:{}", query.file, query.line);
  return queries.size() == 1 ? "the query" : std::format("query {}", number);
}

// Names the first of some queries, and counts the others.
std::string name_of_queries(const std::vector<Query>& queries, const std::vector<std::size_t>& numbers) {
  const std::string first = name_of_query(queries, numbers.front());
  return numbers.size() == 1 ? first : std::format("{} (and {} more)", first, numbers.size() - 1);
}

// Returns nothing for a text that the tokenizer cannot encode, such as words under a NullTokenizer.
std::optional<std::string> as_stored(const Tokenizer& tokenizer, Encoder& encoder, std::string text) {
  if (!is_utf8(text)) return std::nullopt;
  const std::size_t size = text.size();
  text.append(kTextPadding, '\0');
  TokenBuffer ids;
  try {
    encoder.encode(std::string_view(text).substr(0, size), ids);
  } catch (const Error&) {
    return std::nullopt;
  }
  return tokenizer.decode(std::vector<std::int64_t>(std::from_range, ids.ids()));
}

}  // namespace

std::vector<Query> read_queries(const std::string& path, const std::vector<std::string>& json_keys,
                                std::vector<std::string>& notes) {
  std::vector<Query> queries;
  if (boost::iends_with(path, ".txt")) {
    const std::string text = read_text_file(path);
    for (std::uint64_t number = 1; const auto piece : text | std::views::split('\n')) {
      const std::string_view line(piece);
      if (!is_utf8(line))
        throw Error(std::format("{}:{}: the line is not UTF-8; save the file as UTF-8 text", path, number));
      if (!without_outer_spaces(line).empty())
        queries.push_back({std::string(without_outer_spaces(line)), path, number});
      ++number;
    }
  } else {
    read_record_texts(path, json_keys, notes,
                      [&](const std::string& file, std::uint64_t line, std::string_view text) {
                        queries.push_back({std::string(text), file, line});
                      });
  }
  if (queries.empty()) throw Error(path + ": there are no queries in it");
  return queries;
}

void finding::check_queries(const FindOptions& options, std::vector<std::string>& warnings) {
  constexpr std::size_t kMaxTotalBytes = 1 << 30;
  const std::vector<Query>& queries = options.queries;
  std::vector<std::size_t> empty;
  std::vector<std::size_t> not_utf8;
  std::size_t total_bytes = 0;
  for (std::size_t number = 0; number < queries.size(); ++number) {
    const std::string& text = queries[number].text;
    if (text.size() > kMaxQueryBytes) {
      throw UsageError(std::format("{} has {} bytes, and the limit is {}. Cut it into parts",
                                   name_of_query(queries, number), text.size(), kMaxQueryBytes));
    }
    total_bytes += text.size() + 1;
    if (options.words == 0 ? text.empty() : without_outer_spaces(text).empty()) empty.push_back(number);
    if (!is_utf8(text)) not_utf8.push_back(number);
  }
  if (total_bytes > kMaxTotalBytes)
    throw UsageError("the queries are past the limit of 1 GiB in all. Search for them in several passes");
  if (empty.size() == queries.size()) throw UsageError("there is no text to search for");
  if (!empty.empty()) warnings.push_back(name_of_queries(queries, empty) + " is empty, so it has no hits");
  if (!not_utf8.empty())
    warnings.push_back(name_of_queries(queries, not_utf8) +
                       " is not valid UTF-8, so it matches only the same bytes");
}

std::vector<std::string> finding::texts_to_find(const FindOptions& options, const Tokenizer& tokenizer,
                                                std::vector<std::string>& warnings) {
  const std::unique_ptr<Encoder> encoder = tokenizer.make_encoder();
  std::vector<std::string> texts;
  std::vector<std::size_t> changed;
  std::string example;
  for (const Query& query : options.queries) {
    std::string& text = texts.emplace_back(query.text);
    const std::optional<std::string> stored = as_stored(tokenizer, *encoder, text);
    if (!stored || stored->contains(without_outer_spaces(text))) continue;
    if (options.normalize) text = without_outer_spaces(*stored);
    if (changed.empty()) example = without_outer_spaces(*stored);
    changed.push_back(texts.size() - 1);
  }
  if (!changed.empty() && !options.normalize) {
    warnings.push_back(
        std::format("the tokenizer stores {} in another form, so copies of it are not found. Give "
                    "--normalize to search for "
                    "that form, which is \"{:.200}\"",
                    name_of_queries(options.queries, changed), example));
  }
  return texts;
}

}  // namespace dcp
