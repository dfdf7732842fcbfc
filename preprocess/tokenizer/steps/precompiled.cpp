#include "tokenizer/steps/precompiled.h"

#include <bitset>
#include <optional>

#include "tokenizer/sentencepiece/charsmap.h"
#include "tokenizer/split/byte_finder.h"
#include "tokenizer/steps/char_map.h"
#include "tokenizer/unicode/graphemes.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

class Precompiled final : public Step {
 public:
  explicit Precompiled(std::string_view stored_map) : charsmap_(stored_map) {
    // The characters of a block differ only in their last byte, and few blocks have any key.
    constexpr char32_t kBlock = 64;
    for (char32_t first = 0; first < unicode::kCodeCount; first += kBlock) {
      std::string text = utf8::encode(first);
      text.pop_back();
      const bool has_keys = charsmap_.for_each_prefix(text, [](std::size_t, const char*) {});
      for (char32_t code = first; code < first + kBlock; ++code) {
        if (graphemes_.joins_previous(code) || graphemes_.joins_next(code))
          joining_bytes_.set(static_cast<std::uint8_t>(utf8::encode(code)[0]));
        // The reference's look-up stops at a zero byte, so it never maps U+0000.
        if (!has_keys || code == 0) continue;
        if (const auto replacement = shortest_match(utf8::encode(code))) chars_.set(code, *replacement);
      }
    }
    finder_ = ByteFinder(joining_bytes_);
  }

  // Clusters of several characters that the map replaces are rare, so the text between them is mapped in
  // bulk.
  void run(Piece piece, Next& next) const override {
    const std::string_view text = piece.text;
    std::string& out = next.rewrite();
    std::size_t done = 0;
    for (std::size_t at = 0; at < text.size();) {
      if (!joining_bytes_[static_cast<std::uint8_t>(text[at])]) {
        at = finder_.find(text, at + 1);
        continue;
      }
      const utf8::Char c = utf8::decode(&text[at]);
      std::optional<Cluster> cluster;
      if (graphemes_.joins_previous(c.code) && at > done) {
        const std::size_t previous_size = utf8::decode_before(&text[at]).size;
        if (previous_size + c.size <= kMaxClusterBytes) cluster = mapped_cluster(text, at - previous_size);
      } else if (graphemes_.joins_next(c.code)) {
        cluster = mapped_cluster(text, at);
      }
      at += c.size;
      if (!cluster) continue;
      chars_.append_mapped(text.substr(done, cluster->start - done), out);
      out += cluster->replacement;
      at = done = cluster->end;
    }
    chars_.append_mapped(text.substr(done), out);
    next.pass_rewritten(piece.origin);
  }

  bool allows_cut(CutContext& cut) const override {
    const auto is_untouched = [&](char32_t code) {
      return !chars_.changes(code) && graphemes_.is_ordinary(code);
    };
    return is_untouched(cut.before) && is_untouched(cut.after) && is_untouched(cut.second_after);
  }

 private:
  static constexpr std::size_t kMaxClusterBytes = 5;

  struct Cluster {
    std::size_t start;
    std::size_t end;
    std::string_view replacement;
  };

  std::optional<std::string_view> shortest_match(std::string_view text) const {
    std::optional<std::string_view> shortest;
    charsmap_.for_each_prefix(text, [&](std::size_t, const char* replacement) {
      if (!shortest) shortest = replacement;
    });
    return shortest;
  }

  // Returns the cluster that starts at `start`, if one does, it is short enough, and the map replaces it.
  std::optional<Cluster> mapped_cluster(std::string_view text, std::size_t start) const {
    if (text[start] == '\0' || !graphemes_.is_boundary(text, start)) return std::nullopt;
    std::size_t end = start;
    do {
      end += utf8::decode(&text[end]).size;
      if (end - start > kMaxClusterBytes) return std::nullopt;
    } while (!graphemes_.is_boundary(text, end));
    return shortest_match(text.substr(start, end - start)).transform([&](std::string_view replacement) {
      return Cluster{start, end, replacement};
    });
  }

  PrecompiledCharsMap charsmap_;
  unicode::Graphemes graphemes_;
  CharMap chars_;  // The keys of one character.
  // The first bytes of the characters that can share a short cluster with a neighbour.
  std::bitset<256> joining_bytes_;
  ByteFinder finder_;
};

}  // namespace

std::unique_ptr<Step> precompiled_normalizer(std::string_view stored_map) {
  return std::make_unique<Precompiled>(stored_map);
}

}  // namespace dcp
