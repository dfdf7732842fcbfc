#include "tokenizer/bpe/bpe_model.h"

#include <algorithm>
#include <format>
#include <future>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "tokenizer/bpe/bpe_segmenter.h"
#include "tokenizer/bpe/byte_alphabet.h"
#include "tokenizer/split/pattern.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

// The bytes that the text of a token can start and end with: as it is spelt, or with a space for the marker.
struct Edges {
  std::array<char, 2> first;
  std::array<char, 2> last;
  bool known;  // The spelling of some tokens does not show what text they cover.
};

Edges edges_of(std::string_view token) {
  if (token.empty() || fallback_byte(token) >= 0) return {};
  return {{token.front(), token.starts_with(kSpaceMarker) ? ' ' : token.front()},
          {token.back(), token.ends_with(kSpaceMarker) ? ' ' : token.back()},
          true};
}

// Finds every way to make the tokens from `first` up to `end` out of two ranked tokens.
std::vector<Merge> merges_that_make(std::int32_t first, std::int32_t end, const Vocabulary& vocabulary,
                                    const std::vector<std::int32_t>& ranks) {
  constexpr std::size_t kBatchCuts =
      128;  // Look-ups wait until there are enough to overlap their cache misses.
  std::vector<Merge> merges;
  std::vector<std::string_view> halves;
  std::vector<std::int32_t> half_ids;
  std::vector<std::int32_t> results;
  for (std::int32_t id = first; id < end; ++id) {
    const std::string_view token = ranks[id] == kNoRank ? "" : vocabulary.token(id);
    for (std::size_t cut = 1; cut < token.size(); ++cut) {
      if (utf8::is_continuation(token[cut])) continue;
      halves.push_back(token.substr(0, cut));
      halves.push_back(token.substr(cut));
      results.push_back(id);
    }
    if (results.size() < kBatchCuts && id + 1 < end) continue;
    half_ids.resize(halves.size());
    vocabulary.find_expected(halves, half_ids);
    // That compared only hashes, so the text is checked too.
    const auto is_ranked = [&](std::size_t half) {
      return ranks[half_ids[half]] != kNoRank && vocabulary.token(half_ids[half]) == halves[half];
    };
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::int32_t left = half_ids[2 * i];
      const std::int32_t right = half_ids[2 * i + 1];
      if (left != kNoToken && right != kNoToken && is_ranked(2 * i) && is_ranked(2 * i + 1))
        merges.push_back({left, right, ranks[results[i]], results[i]});
    }
    halves.clear();
    results.clear();
  }
  return merges;
}

}  // namespace

std::vector<Merge> merges_from_ranks(const Vocabulary& vocabulary, const std::vector<std::int32_t>& ranks) {
  // This is the largest part of loading, so two threads share it. Later tokens are longer.
  const std::int32_t middle = vocabulary.id_limit() / 20 * 11;
  std::future<std::vector<Merge>> finding_rest =
      std::async([&] { return merges_that_make(middle, vocabulary.id_limit(), vocabulary, ranks); });
  std::vector<Merge> merges = merges_that_make(0, middle, vocabulary, ranks);
  merges.append_range(finding_rest.get());
  return merges;
}

BpeModel::BpeModel(BpeSpec spec)
    : spec_(std::move(spec)), decodes_byte_tokens_(spec_.byte_fallback), cuts_(1 << 16) {
  if (spec_.merges.size() >= kNoRank)
    throw Error(std::format("more than {} merges are not supported", kNoRank));
  std::future<MergeTable> table = std::async([this] { return MergeTable(spec_.merges); });
  fingerprint_ = std::format("{} {} {} {} {} {} {} {}", spec_.vocabulary.fingerprint(),
                             dcp::fingerprint(std::as_bytes(std::span(spec_.merges))), spec_.byte_level,
                             spec_.space_is_marker, spec_.byte_fallback, spec_.ignore_merges,
                             spec_.fuse_unknown, spec_.unknown_id);
  if (spec_.byte_level) {
    index_bytes();
  } else {
    index_chars();
  }
  table_ = table.get();
  spec_.merges = std::vector<Merge>();
}

std::unique_ptr<Segmenter> BpeModel::make_segmenter() const { return make_bpe_segmenter(*this); }

void BpeModel::index_bytes() {
  for (int byte = 0; byte < 256; ++byte) {
    std::string token;
    byte_alphabet::encode(std::string(1, static_cast<char>(byte)), token);
    byte_ids_[byte] = vocabulary().find(token);
    if (byte_ids_[byte] == kNoToken && spec_.byte_fallback) {
      throw Error("byte_fallback in a byte-level vocabulary that lacks some bytes is not supported");
    }
  }
}

void BpeModel::index_chars() {
  char_ids_.assign(0x80, kNoToken);
  for (std::int32_t id = 0; id < vocabulary().id_limit(); ++id) {
    const std::string_view token = vocabulary().token(id);
    if (!utf8::is_one_char(token)) continue;
    const char32_t code = utf8::decode(token.data()).code;
    if (code >= char_ids_.size()) char_ids_.resize(code + 1, kNoToken);
    char_ids_[code] = id;
  }
  if (spec_.space_is_marker) char_ids_[' '] = vocabulary().find(kSpaceMarker);

  bool spells_everything = true;
  for (int byte = 0; byte < 256; ++byte) {
    byte_ids_[byte] = spec_.byte_fallback ? vocabulary().find(fallback_token(byte)) : kNoToken;
    const bool needed =
        byte < 0x80 ? char_ids_[byte] == kNoToken : byte != 0xC0 && byte != 0xC1 && byte < 0xF5;
    if (needed && byte_ids_[byte] == kNoToken) spells_everything = false;
  }
  if (!spells_everything && std::ranges::max(byte_ids_) != kNoToken) {
    throw Error("byte_fallback with only some of the tokens <0x00> to <0xFF> is not supported");
  }
  spec_.byte_fallback = spells_everything;
  find_cuts(spells_everything);
}

void BpeModel::find_cuts(bool spells_everything) {
  // Dropping a character lets its neighbours merge.
  if (spec_.ignore_merges || (!spells_everything && spec_.unknown_id == kNoToken)) return;
  std::vector<std::uint8_t> cuts(cuts_.size());
  for (int after = 0; after < 256; ++after) {
    // Unknown characters fuse, so the cut must be before one that is sure to be known.
    const bool starts_symbol = spells_everything ? !utf8::is_continuation(static_cast<char>(after))
                                                 : after < 0x80 && char_ids_[after] != kNoToken;
    std::fill_n(&cuts[after << 8], 256, starts_symbol);
  }
  std::vector<Edges> edges(vocabulary().id_limit());
  for (std::int32_t id = 0; id < vocabulary().id_limit(); ++id) {
    if (id != spec_.unknown_id) edges[id] = edges_of(vocabulary().token(id));
  }
  for (const Merge& merge : spec_.merges) {
    const Edges left = edges[merge.left];
    const Edges right = edges[merge.right];
    if (!left.known || !right.known) return;
    for (const char before : left.last) {
      for (const char after : right.first) cuts[pair_index(before, after)] = 0;
    }
  }
  cuts_ = std::move(cuts);
}

std::size_t BpeModel::split_at_cuts(std::string_view text, std::uint32_t* ends) const {
  const std::uint8_t* const cuts = cuts_.data();
  const auto limit = static_cast<std::uint32_t>(std::min(text.size(), kSplitBytes));
  std::uint32_t* out = ends;
  std::uint32_t at = 1;
#pragma GCC unroll 8
  for (; at < limit; ++at) {
    *out = at;
    out += cuts[pair_index(text[at - 1], text[at])];
  }
  while (at < text.size() && !can_cut(text[at - 1], text[at])) ++at;
  *out++ = at;
  return out - ends;
}

std::int32_t* BpeModel::add_unknown(std::int32_t* out, bool after_unknown) const {
  if (spec_.unknown_is_error)
    throw Error("the tokenizer has no token for a character of this text, and lacks its unk_token");
  if (spec_.unknown_id != kNoToken && !(after_unknown && spec_.fuse_unknown)) *out++ = spec_.unknown_id;
  return out;
}

std::int32_t* BpeModel::to_symbols(std::string_view word, std::int32_t* out) const {
  bool after_unknown = false;
  const auto add = [&](std::int32_t id) {
    if (id != kNoToken) [[likely]] {
      *out++ = id;
    } else {
      out = add_unknown(out, after_unknown);
    }
    after_unknown = id == kNoToken;
  };
  const auto add_bytes = [&](std::string_view bytes) {
    for (const char byte : bytes) add(byte_ids_[static_cast<std::uint8_t>(byte)]);
  };
  if (spec_.byte_level) {
    add_bytes(word);
    return out;
  }
  utf8::for_each(word, [&](char32_t code, std::string_view bytes) {
    const std::int32_t id = code < char_ids_.size() ? char_ids_[code] : kNoToken;
    if (id == kNoToken && spec_.byte_fallback) {
      add_bytes(bytes);
    } else {
      add(id);
    }
  });
  return out;
}

std::int32_t BpeModel::whole_word_token(std::string_view word, std::string& scratch) const {
  if (!spec_.ignore_merges || word.size() > vocabulary().longest_token_bytes()) return kNoToken;
  if (!spec_.byte_level) return vocabulary().find(word);
  scratch.clear();
  byte_alphabet::encode(word, scratch);
  return vocabulary().find(scratch);
}

}  // namespace dcp
