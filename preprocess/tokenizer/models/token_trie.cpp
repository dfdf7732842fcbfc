#include "tokenizer/models/token_trie.h"

#include <algorithm>
#include <array>
#include <bit>
#include <format>
#include <span>

#include "dcp/error.h"

namespace dcp {

// Places the nodes depth first, so that the units along one token lie close together.
class TokenTrie::Builder {
 public:
  Builder(std::vector<Unit>& units, std::vector<Entry> entries)
      : units_(units), entries_(std::move(entries)) {
    keys_.resize(entries_.size());
    for (std::uint32_t i = 0; i < keys_.size(); ++i) keys_[i].entry = i;
    grow(2 * kFanOut);
    occupied_[0] = 1;  // Unit 0 stands for the root.
  }

  Base build() {
    pending_.push_back({0, keys_, 0});
    while (!pending_.empty()) {
      const Subtree subtree = pending_.back();
      pending_.pop_back();
      place_children(subtree);
    }
    units_.resize(end_ + kFanOut);
    return units_[0].base;
  }

 private:
  static constexpr std::size_t kFanOut = 256;
  // Free units further than this from the end are given up, which bounds the time to place a node.
  static constexpr std::size_t kSearchWindow = 512;

  // A token, and its label at the depth in hand. The label is 0 if the token ends there.
  struct Key {
    std::uint32_t entry;
    std::uint32_t label;
  };
  // These tokens share their first `depth` bytes, which lead to `unit`.
  struct Subtree {
    std::size_t unit;
    std::span<Key> keys;
    std::size_t depth;
  };

  void place_children(Subtree parent) {
    for (Key& key : parent.keys) {
      const std::string_view token = entries_[key.entry].token;
      key.label = parent.depth < token.size() ? static_cast<std::uint8_t>(token[parent.depth]) + 1 : 0;
    }
    sort_by_label(parent.keys);
    std::span<Key> rest = parent.keys;
    for (; !rest.empty() && rest[0].label == 0; rest = rest.subspan(1)) {
      Unit& unit = units_[parent.unit];
      unit.id_plus_one =
          std::max<std::uint32_t>(unit.id_plus_one, entries_[rest[0].entry].id + 1) & kMaxTokens;
    }
    if (rest.empty()) return;
    const std::size_t first_child = pending_.size();
    for (std::size_t size = 0; !rest.empty(); rest = rest.subspan(size)) {
      for (size = 1; size < rest.size() && rest[size].label == rest[0].label;) ++size;
      pending_.push_back({rest[0].label - 1, rest.first(size), parent.depth + 1});
    }
    // Until the base is known, each child's `unit` is its byte.
    const std::span<Subtree> children = std::span(pending_).subspan(first_child);
    const std::size_t base = find_base(children);
    units_[parent.unit].base = static_cast<Base>(base);
    is_base_[base] = true;
    for (Subtree& child : children) {
      units_[base + child.unit].label = (child.unit + 1) & 0x1FF;
      child.unit += base;
      occupied_[child.unit / 64] |= std::uint64_t{1} << child.unit % 64;
    }
    end_ = std::max(end_, children.back().unit + 1);
  }

  void sort_by_label(std::span<Key> keys) {
    if (keys.size() < 64) {
      if (keys.size() > 1) std::ranges::sort(keys, {}, &Key::label);
      return;
    }
    // A counting sort is several times faster near the root, where most of the sorting is.
    std::array<std::uint32_t, kFanOut + 2> starts{};
    for (const Key key : keys) ++starts[key.label + 1];
    for (std::size_t label = 1; label < starts.size(); ++label) starts[label] += starts[label - 1];
    unsorted_.assign(keys.begin(), keys.end());
    for (const Key key : unsorted_) keys[starts[key.label]++] = key;
  }

  // Returns the first unused base at which the unit of every child is free.
  std::size_t find_base(std::span<const Subtree> children) {
    if (units_.size() < end_ + 3 * kFanOut) grow(2 * end_ + 3 * kFanOut);
    const std::size_t first_byte = children[0].unit;
    const std::size_t from = std::max(end_ - std::min(end_, kSearchWindow), first_byte + 1);
    for (std::size_t unit = next_free(from);; unit = next_free(unit + 1)) {
      const std::size_t base = unit - first_byte;
      const auto is_free = [&](const Subtree& child) { return units_[base + child.unit].label == 0; };
      if (!is_base_[base] && std::ranges::all_of(children, is_free)) return base;
    }
  }

  std::size_t next_free(std::size_t from) const {
    std::size_t word = from / 64;
    std::uint64_t free = ~occupied_[word] & ~std::uint64_t{0} << from % 64;
    while (free == 0) free = ~occupied_[++word];
    return 64 * word + std::countr_zero(free);
  }

  void grow(std::size_t size) {
    constexpr std::size_t kMaxUnits = 1 << 28;
    if (size > kMaxUnits)
      throw Error(std::format("a vocabulary whose trie needs over {} nodes is not supported", kMaxUnits / 2));
    units_.resize(size);
    is_base_.resize(size);
    occupied_.resize(size / 64 + 1);
  }

  std::vector<Unit>& units_;
  std::vector<Entry> entries_;
  std::vector<Key> keys_;
  std::vector<Key> unsorted_;
  std::vector<Subtree> pending_;
  std::vector<std::uint64_t> occupied_;  // It has a bit for each unit.
  std::vector<bool> is_base_;
  std::size_t end_ = 1;  // No unit from here on is occupied.
};

TokenTrie::TokenTrie(std::vector<Entry> entries) {
  for (const Entry& entry : entries) longest_ = std::max(longest_, entry.token.size());
  root_ = Builder(units_, std::move(entries)).build();
}

TokenTrie TokenTrie::of(const Vocabulary& vocabulary) {
  std::vector<Entry> entries(vocabulary.id_limit());
  for (std::int32_t id = 0; id < vocabulary.id_limit(); ++id) entries[id] = {vocabulary.token(id), id};
  return TokenTrie(std::move(entries));
}

TokenTrie::Base TokenTrie::find(std::string_view prefix) const {
  Base node = root_;
  for (const char c : prefix) {
    const auto byte = static_cast<std::uint8_t>(c);
    node = units_[node + byte].label == byte + 1 ? units_[node + byte].base : 0;
  }
  return node;
}

}  // namespace dcp
