#include "tokenizer/bpe/bpe_model.h"

#include <algorithm>
#include <format>
#include <future>
#include <ranges>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "tokenizer/bpe/bpe_segmenter.h"
#include "tokenizer/bpe/byte_alphabet.h"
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

}  // namespace

BpeModel::BpeModel(BpeSpec spec)
    : spec_(std::move(spec)), decodes_byte_tokens_(spec_.byte_fallback), cuts_(1 << 16) {
  if (spec_.merges.size() >= kNoRank)
    throw Error(std::format("more than {} merges are not supported", kNoRank));
  std::future<MergeTable> table =
      std::async([this] { return MergeTable(spec_.merges, vocabulary().id_limit()); });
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
  if (std::ranges::contains(byte_ids_, kNoToken)) return;
  std::vector<std::int16_t> byte_of(vocabulary().id_limit(), -1);
  for (std::int16_t byte = 0; byte < 256; ++byte) byte_of[byte_ids_[byte]] = byte;
  pair_priorities_.resize(1 << 16);
  for (const Merge& merge : spec_.merges) {
    const std::int16_t left = byte_of[merge.left];
    const std::int16_t right = byte_of[merge.right];
    if ((left | right) >= 0)
      pair_priorities_[pair_index(static_cast<char>(left), static_cast<char>(right))] = kNoRank - merge.rank;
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
  return split_between_pairs(cuts_.data(), text, ends);
}

std::int32_t* BpeModel::add_unknown(std::int32_t* out, bool after_unknown) const {
  if (spec_.unknown_is_error)
    throw Error("the tokenizer has no token for a character of this text, and lacks its unk_token");
  if (spec_.unknown_id != kNoToken && !(after_unknown && spec_.fuse_unknown)) *out++ = spec_.unknown_id;
  return out;
}

std::int32_t* BpeModel::to_symbols(std::string_view word, std::int32_t* out) const {
  if (has_every_byte()) {
    for (std::size_t group = 0; group < word.size(); group += kSymbolGroup) {
#pragma GCC unroll 16
      for (std::size_t i = 0; i < kSymbolGroup; ++i)
        out[group + i] = byte_ids_[static_cast<std::uint8_t>(word.data()[group + i])];
    }
    return out + word.size();
  }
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

void BpeModel::store_priorities(std::string_view word, std::int32_t* out) const {
  const std::int32_t* const priorities = pair_priorities_.data();
  for (std::size_t group = 0; group < word.size(); group += kSymbolGroup) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kSymbolGroup; ++i)
      out[group + i] = priorities[pair_index(word.data() + group + i)];
  }
  std::fill_n(out + word.size() - 1, kSymbolGroup, 0);
}

void BpeModel::find_whole_words(std::span<const std::string_view> words, std::span<std::int32_t> ids) const {
  std::ranges::fill(ids, kNoToken);
  if (!spec_.ignore_merges) return;
  // No token is as long as a word that is cut short here.
  const auto shortened = [&](std::string_view word) {
    return word.substr(0, vocabulary().longest_token_bytes() + 1);
  };
  std::vector<std::string_view> tokens(std::from_range, words | std::views::transform(shortened));
  std::unique_ptr<char[]> spelt;
  if (spec_.byte_level) {
    std::size_t bytes = 0;
    for (const std::string_view token : tokens) bytes += token.size();
    spelt = std::make_unique_for_overwrite<char[]>(2 * bytes);
    char* end = spelt.get();
    for (std::string_view& token : tokens) {
      char* const start = end;
      end = byte_alphabet::encode(token, start);
      token = {start, end};
    }
  }
  vocabulary().find_all(tokens, ids);
}

}  // namespace dcp
