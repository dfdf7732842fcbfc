#include "support/cpp/scratch.h"
#include "tokenizer/hard_text.h"
#include "tokenizer/split/byte_finder.h"
#include "tokenizer/split/pattern.h"
#include "tokenizer/split/regex.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using Words = std::vector<std::string_view>;

Words plain_words(const Pattern& pattern, std::string_view text) {
  Words words;
  for (; !text.empty(); text.remove_prefix(words.back().size())) {
    words.push_back(text.substr(0, first_word_size(pattern, text)));
    if (words.back().empty()) break;
  }
  return words;
}

Words vector_words(const Pattern& pattern, std::string_view text) {
  Words words;
  std::vector<std::uint32_t> ends(kSplitRoom);
  while (!text.empty()) {
    std::uint32_t start = 0;
    for (const std::uint32_t end : std::span(ends.data(), split_words(pattern, text, ends.data()))) {
      words.push_back(text.substr(start, end - start));
      start = end;
    }
    text.remove_prefix(start);
  }
  return words;
}

Words regex_words(const std::vector<Regex>& regexes, std::string_view text) {
  Words words = {text};
  for (const Regex& regex : regexes) {
    for (const std::string_view piece : std::exchange(words, {})) {
      std::size_t done = 0;
      const auto cut = [&](std::size_t at) {
        if (at > done) words.push_back(piece.substr(done, at - done));
        done = at;
      };
      regex.for_each_match(piece, [&](std::size_t start, std::size_t end) {
        cut(start);
        cut(end);
      });
      cut(piece.size());
    }
  }
  return words;
}

TEST(Pattern, SplitsAsItsMakersDo) {
  const std::string_view text = "It's  camelCase 12345!\n\n  x";
  EXPECT_THAT(plain_words(known_pattern("gpt2").pattern, text),
              ElementsAre("It", "'s", " ", " camelCase", " 12345", "!", "\n\n ", " x"));
  EXPECT_THAT(plain_words(known_pattern("o200k").pattern, text),
              ElementsAre("It's", " ", " camel", "Case", " ", "123", "45", "!\n\n", " ", " x"));
}

class EveryPattern : public ::testing::TestWithParam<KnownPattern> {};
INSTANTIATE_TEST_SUITE_P(, EveryPattern,
                         ::testing::ValuesIn(known_patterns().begin(), known_patterns().end()),
                         [](const auto& test) { return std::string(test.param.name); });

TEST_P(EveryPattern, PlainMatcherEqualsTheRegex) {
  std::vector<Regex> regexes;
  for (const std::string_view regex : GetParam().regexes) regexes.emplace_back(parse_regex(regex));
  std::mt19937 random(1);
  for (int round = 0; round < 6000; ++round) {
    const std::string text = hard_text(random, 30);
    ASSERT_EQ(plain_words(GetParam().pattern, text), regex_words(regexes, text));
  }
}

void expect_vector_words_to_be_plain_words(const Pattern& pattern) {
  std::mt19937 random(2);
  on_every_vector_target([&] {
    std::string every_ascii;
    for (int code = 0; code < 128; ++code) {
      const auto c = static_cast<char>(code);
      every_ascii += {'a', c, c, '1', c, ' ', c};
    }
    for (int round = 0; round < 2000; ++round) {
      const Padded padded(round == 0 ? every_ascii : hard_text(random, round % 50 == 0 ? 3000 : 70));
      ASSERT_EQ(vector_words(pattern, padded.text()), plain_words(pattern, padded.text()));
    }
  });
}

TEST_P(EveryPattern, EveryVectorTargetEqualsThePlainMatcher) {
  expect_vector_words_to_be_plain_words(GetParam().pattern);
}

TEST(Pattern, SplitsAtWhitespaceAlikeOnEveryVectorTarget) {
  EXPECT_THAT(plain_words({.family = Pattern::kBert}, "a,  b$$c ."),
              ElementsAre("a", ",", " ", " b", "$", "$", "c", " ."));
  for (const Pattern::Family family : {Pattern::kWhitespace, Pattern::kBert, Pattern::kSpace})
    expect_vector_words_to_be_plain_words({.family = family});
}

TEST(ByteFinder, FindsTheFirstMember) {
  std::mt19937 random(3);
  on_every_vector_target([&] {
    for (int round = 0; round < 500; ++round) {
      const Padded padded(hard_text(random, 100));
      const std::string members = hard_text(random, 2);
      std::bitset<256> set;
      for (const char byte : members) set.set(static_cast<std::uint8_t>(byte));
      const std::string_view text = padded.text();
      const std::size_t from = random() % (text.size() + 1);
      ASSERT_EQ(ByteFinder(set).find(text, from), std::min(text.find_first_of(members, from), text.size()));
    }
  });
}

TEST(Regex, KnowsCharactersNewerThanTheSystem) {
  std::vector<Regex> letters;
  letters.emplace_back(parse_regex(R"(\p{L}+)"));
  // U+1E5D0 became a letter in Unicode 16, and U+10940 in 17, which the reference does not have.
  EXPECT_THAT(regex_words(letters, "a\U0001E5D0\U00010940"), ElementsAre("a\U0001E5D0", "\U00010940"));
}

TEST(Regex, RefusesByNameWhatItCannotReproduce) {
  const auto parsing = [](const char* pattern) { return [=] { parse_regex(pattern); }; };
  EXPECT_THAT(parsing(R"((a)\1)"), FailsWith(R"(the escape \1)"));
  EXPECT_THAT(parsing(R"(\p{Klingon})"), FailsWith("property Klingon"));
  EXPECT_THAT(parsing("[[:alpha:]]"), FailsWith("POSIX class"));
  EXPECT_THAT(parsing("(?x) a"), FailsWith("kind of group"));
  EXPECT_THAT(parsing("(?i:é)"), FailsWith("non-ASCII"));
  EXPECT_THAT(parsing("(?i:st)"), FailsWith("\"st\" without case"));
  for (const char* broken : {"(", ")", "[a", "a{", "\\", "*", "[b-a]", "\\x{110000}"}) {
    EXPECT_THAT(parsing(broken), FailsWith("split pattern")) << broken;
  }
}

}  // namespace
}  // namespace dcp::test
