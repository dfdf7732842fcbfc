// Finds which of many strings a text starts with.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace dcp {

class Trie {
 public:
  struct Entry {
    std::string_view text;
    std::int32_t value;  // Not negative. Of two equal texts, the first holds.
  };

  Trie() : Trie(std::span<const Entry>()) {}
  explicit Trie(std::span<const Entry> entries) {
    std::size_t bytes = 1;
    for (const Entry& entry : entries) bytes += entry.text.size();
    edges_.resize(std::bit_ceil(bytes + bytes / 2 + 1));
    for (const Entry& entry : entries) {
      std::size_t node = edges_.size();
      for (const char byte : entry.text) {
        const std::size_t child = find(node, byte);
        edges_[child].key = key(node, byte);
        node = child;
      }
      if (!entry.text.empty() && edges_[node].value < 0) edges_[node].value = entry.value;
    }
  }

  // Calls `visit(size, value)` for each entry that `text` starts with, from the shortest to the longest.
  template <typename Visit>
  void for_each_prefix(std::string_view text, Visit visit) const {
    std::size_t node = edges_.size();
    for (std::size_t size = 1; size <= text.size(); ++size) {
      node = find(node, text[size - 1]);
      if (edges_[node].key == 0) return;
      if (edges_[node].value >= 0) visit(size, edges_[node].value);
    }
  }

 private:
  // A hash table of edges. A node's number is the slot of the edge that leads to it; the root's is the size.
  struct Edge {
    std::uint64_t key = 0;
    std::int32_t value = -1;
  };

  static std::uint64_t key(std::size_t node, char byte) {
    return (node + 1) << 8 | static_cast<std::uint8_t>(byte);
  }

  std::size_t find(std::size_t node, char byte) const {
    const std::uint64_t wanted = key(node, byte);
    const std::size_t mask = edges_.size() - 1;
    std::size_t slot = (wanted * 0x9E3779B97F4A7C15 >> 32) & mask;
    while (edges_[slot].key != wanted && edges_[slot].key != 0) slot = (slot + 1) & mask;
    return slot;
  }

  std::vector<Edge> edges_;
};

}  // namespace dcp
