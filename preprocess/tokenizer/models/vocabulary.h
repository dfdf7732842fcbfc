// Tokens, as their tokenizer's files spell them, and their ids.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/huge_array.h"

namespace dcp {

inline constexpr std::int32_t kNoToken = -1;
// The merger and the cache pack ids and ranks into 23 bits.
inline constexpr std::int32_t kMaxTokens = (1 << 23) - 1;

// The byte that a token such as <0x0A> stands for, or -1.
int fallback_byte(std::string_view token);
std::string fallback_token(int byte);

class Vocabulary {
 public:
  explicit Vocabulary(std::size_t expected_count = 0);

  // A repeated token or id, or an id past kMaxTokens, is an Error.
  void add(std::string_view token, std::int64_t id);
  // Gives `token` the next id. Files that list tokens in order may repeat one, and find() then gives the last
  // id.
  void append(std::string_view token);

  // Adding many tokens is several times faster if this is called for each token kPrefetchAhead tokens
  // earlier.
  static constexpr std::size_t kPrefetchAhead = 16;
  void prefetch(std::string_view token) const {
    __builtin_prefetch(&slots_[hash(token) & (slots_.size() - 1)]);
  }

  std::int32_t find(std::string_view token) const { return slots_[slot_of(token, hash(token))].id(); }
  // Works like find(), and is faster for many tokens, because their cache misses overlap.
  void find_all(std::span<const std::string_view> tokens, std::span<std::int32_t> ids) const;
  // Faster still, for many tokens that should all be there: it compares hashes alone. A token that is there
  // always gets its id, and one that is not passes for another about once in 2^40.
  void find_expected(std::span<const std::string_view> tokens, std::span<std::int32_t> ids) const;
  // Empty for an id without a token.
  std::string_view token(std::int64_t id) const {
    return id < id_limit() ? std::string_view(text_.data() + spans_[id].offset, spans_[id].size) : "";
  }
  std::int32_t count() const { return count_; }
  // One more than the highest id.
  std::int32_t id_limit() const { return static_cast<std::int32_t>(spans_.size()); }
  std::size_t longest_token_bytes() const { return longest_; }
  std::string fingerprint() const;

 private:
  // The high bits of a token's hash, and its id plus one. 0 is a free slot.
  struct Slot {
    std::uint64_t bits;

    std::int32_t id() const { return static_cast<std::int32_t>(bits & kMaxTokens) - 1; }
    bool has_hash(std::uint64_t hash) const { return (bits ^ hash) <= kMaxTokens; }
  };
  struct Span {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  static std::uint64_t hash(std::string_view token);
  std::size_t slot_of(std::string_view token, std::uint64_t hash) const;
  // The first slot from the hash's home on that is free or has that hash.
  std::size_t slot_of(std::uint64_t hash) const;
  void insert(std::string_view token, std::int64_t id, bool may_repeat);
  void place(std::string_view token, std::int32_t id, bool may_repeat = false);

  std::string text_;
  std::vector<Span> spans_;
  HugeArray<Slot> slots_;
  bool hashes_differ_ = true;  // Enough that slot_of(hash) finds every token.
  std::int32_t count_ = 0;
  std::size_t longest_ = 0;
};

}  // namespace dcp
