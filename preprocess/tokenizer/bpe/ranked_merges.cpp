#include "tokenizer/bpe/ranked_merges.h"

#include <array>
#include <future>
#include <utility>

#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

enum class Side { kStart, kEnd };

// The longest ranked token that another token starts or ends with. That token's own affix is the next
// longest.
struct Affix {
  std::int32_t id = kNoToken;
  std::uint32_t size = 0;
};

// Returns the affix of each ranked token, by id.
std::vector<Affix> find_affixes(Side side, const Vocabulary& vocabulary,
                                const std::vector<std::int32_t>& ranks) {
  // Only sizes that some token has are tried, so that one long token does not take quadratic time.
  std::vector<bool> has_size(vocabulary.longest_token_bytes() + 1);
  for (std::int32_t id = 0; id < vocabulary.id_limit(); ++id) has_size[vocabulary.token(id).size()] = true;
  const auto shortened = [&](std::string_view text) {
    for (std::size_t size = text.size(); size-- > 1;) {
      const std::size_t cut = side == Side::kStart ? size : text.size() - size;
      if (has_size[size] && !utf8::is_continuation(text[cut]))
        return side == Side::kStart ? text.substr(0, cut) : text.substr(cut);
    }
    return std::string_view();
  };

  constexpr std::size_t kBatch = 256;  // Look-ups wait until there are enough to overlap their cache misses.
  std::vector<Affix> affixes(vocabulary.id_limit());
  std::array<std::int32_t, kBatch> owners;
  std::array<std::string_view, kBatch> tried;
  std::array<std::int32_t, kBatch> found;
  std::size_t count = 0;
  const auto try_shorter = [&](std::int32_t owner, std::string_view text) {
    owners[count] = owner;
    tried[count] = shortened(text);
    count += tried[count].empty() ? 0 : 1;
  };
  for (std::int32_t id = 0; id < vocabulary.id_limit() || count > 0;) {
    for (; id < vocabulary.id_limit() && count < kBatch; ++id) {
      if (ranks[id] != kNoRank) try_shorter(id, vocabulary.token(id));
    }
    vocabulary.find_all(std::span(tried).first(count), found);
    for (std::size_t i = 0, end = std::exchange(count, 0); i < end; ++i) {
      if (found[i] != kNoToken && ranks[found[i]] != kNoRank) {
        affixes[owners[i]] = {found[i], static_cast<std::uint32_t>(tried[i].size())};
      } else {
        try_shorter(owners[i], tried[i]);
      }
    }
  }
  return affixes;
}

}  // namespace

// This is the largest part of loading, so two threads share it.
std::vector<Merge> merges_from_ranks(const Vocabulary& vocabulary, const std::vector<std::int32_t>& ranks) {
  std::future<std::vector<Affix>> finding_suffixes =
      std::async([&] { return find_affixes(Side::kEnd, vocabulary, ranks); });
  const std::vector<Affix> prefixes = find_affixes(Side::kStart, vocabulary, ranks);
  const std::vector<Affix> suffixes = finding_suffixes.get();

  const auto merges_that_make = [&](std::int32_t first, std::int32_t end) {
    std::vector<Merge> merges;
    merges.reserve(3 * static_cast<std::size_t>(vocabulary.id_limit() - first));
    prefer_huge_pages(merges.data(), merges.capacity() * sizeof(Merge));
    std::vector<Affix> lefts;  // The shortest comes last.
    for (std::int32_t id = first; id < end; ++id) {
      const std::size_t size = vocabulary.token(id).size();
      lefts.clear();
      for (Affix left = prefixes[id]; left.id != kNoToken; left = prefixes[left.id]) lefts.push_back(left);
      for (Affix right = suffixes[id]; right.id != kNoToken; right = suffixes[right.id]) {
        while (!lefts.empty() && lefts.back().size + right.size < size) lefts.pop_back();
        if (lefts.empty()) break;
        if (lefts.back().size + right.size == size)
          merges.push_back({lefts.back().id, right.id, ranks[id], id});
      }
    }
    return merges;
  };
  const std::int32_t middle = vocabulary.id_limit() / 2;
  std::future<std::vector<Merge>> finding_rest = std::async(merges_that_make, middle, vocabulary.id_limit());
  std::vector<Merge> merges = merges_that_make(0, middle);
  merges.append_range(finding_rest.get());
  return merges;
}

}  // namespace dcp
