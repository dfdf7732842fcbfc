// Tokens, as their tokenizer's files spell them, and their ids.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dcp {

inline constexpr std::int32_t kNoToken = -1;
// The merger and the cache pack ids and ranks into 23 bits.
inline constexpr std::int32_t kMostTokens = (1 << 23) - 1;

class Vocabulary {
 public:
  explicit Vocabulary(std::size_t expected_count = 0);

  // A repeated token or id, or an id past kMostTokens, is an Error.
  void add(std::string_view token, std::int64_t id);

  std::int32_t find(std::string_view token) const { return slots_[slot_of(token, hash(token))].id; }
  // The same for many tokens, whose cache misses then overlap.
  std::vector<std::int32_t> find_all(std::span<const std::string_view> tokens) const;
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
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t id = kNoToken;
  };
  struct Span {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };

  static std::uint32_t hash(std::string_view token);
  std::size_t slot_of(std::string_view token, std::uint32_t hash) const;

  std::string text_;
  std::vector<Span> spans_;
  std::vector<Slot> slots_;
  std::int32_t count_ = 0;
  std::size_t longest_ = 0;
};

}  // namespace dcp
