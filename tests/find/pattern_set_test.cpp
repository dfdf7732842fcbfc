// PatternSet against std::string_view::find.
#include "match/pattern_set.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <random>

namespace dcp::finding {
namespace {

void check_random_patterns(unsigned seed) {
  std::mt19937 random(seed);
  // With few letters, patterns share their starts and their hashes, and many are prefixes of others.
  const std::string_view letters("a\0\xFF b", 2 + seed % 4);
  std::string storage(6000, ' ');
  for (char& byte : storage) byte = letters[random() % 8 < seed % 8 ? 0 : random() % letters.size()];
  const std::string_view text(storage.data(), 5000);
  // Some patterns lie beyond the text, or run past its end.
  std::vector<std::string_view> patterns(seed % 3 == 0 ? 1 + random() % 8 : 200);
  for (std::string_view& pattern : patterns)
    pattern = std::string_view(storage).substr(4700 + random() % 500, 1 + random() % (2 << random() % 6));
  const TextRange range = {text, random() % 100, text.size() - seed % 2 * (random() % 100)};

  std::vector<std::pair<std::size_t, std::size_t>> expected;
  for (std::size_t number = 0; number < patterns.size(); ++number) {
    for (std::size_t at = range.begin; (at = text.find(patterns[number], at)) < range.end; ++at)
      expected.emplace_back(number, at);
  }
  const PatternSet set(patterns);
  std::vector<Match> matches;
  set.find(range, matches);
  std::vector<std::vector<std::size_t>> offsets(patterns.size());
  for (const Match& match : matches) {
    for (std::uint32_t number = match.pattern; number != PatternSet::kNone; number = set.next_equal(number))
      offsets[number].push_back(match.offset);
  }
  std::vector<std::pair<std::size_t, std::size_t>> found;
  for (std::size_t number = 0; number < patterns.size(); ++number) {
    std::ranges::sort(offsets[number]);
    for (const std::size_t offset : offsets[number]) found.emplace_back(number, offset);
  }
  ASSERT_TRUE(found == expected) << "seed " << seed << ": " << found.size() << " of " << expected.size();
}

TEST(PatternSet, FindsEveryOccurrence) {
  for (unsigned seed = 0; seed < 16; ++seed) check_random_patterns(seed);
}

TEST(PatternSet, FindsTheSameWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (unsigned seed = 0; seed < 24; seed += 3) check_random_patterns(seed);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace dcp::finding
