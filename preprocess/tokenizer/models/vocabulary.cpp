#include "tokenizer/models/vocabulary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <format>
#include <limits>
#include <utility>

#include "dcp/checksum.h"
#include "dcp/error.h"

namespace dcp {
namespace {

[[noreturn]] void fail_repeated(std::string_view token, std::int64_t id) {
  throw Error(std::format("token \"{}\" or its id {} is in the vocabulary twice", token, id));
}

}  // namespace

int fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return -1;
  std::uint8_t byte = 0;
  return std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5] ? byte : -1;
}

std::string fallback_token(int byte) { return std::format("<0x{:02X}>", byte); }

Vocabulary::Vocabulary(std::size_t expected_count) : slots_(std::bit_ceil(2 * expected_count + 2)) {
  spans_.reserve(expected_count);
  text_.reserve(16 * expected_count);
}

std::uint64_t Vocabulary::hash(std::string_view token) { return XXH3_64bits(token.data(), token.size()); }

std::size_t Vocabulary::slot_of(std::string_view wanted, std::uint64_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t i = hash & mask;
  while (slots_[i].bits != 0 && !(slots_[i].has_hash(hash) && token(slots_[i].id()) == wanted))
    i = (i + 1) & mask;
  return i;
}

std::size_t Vocabulary::slot_of(std::uint64_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t i = hash & mask;
  while (slots_[i].bits != 0 && !slots_[i].has_hash(hash)) i = (i + 1) & mask;
  return i;
}

void Vocabulary::find_expected(std::span<const std::string_view> tokens, std::span<std::int32_t> ids) const {
  std::vector<std::uint64_t> hashes(tokens.size());
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    hashes[i] = hash(tokens[i]);
    __builtin_prefetch(&slots_[hashes[i] & (slots_.size() - 1)]);
  }
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    ids[i] = slots_[hashes_differ_ ? slot_of(hashes[i]) : slot_of(tokens[i], hashes[i])].id();
  }
}

void Vocabulary::find_all(std::span<const std::string_view> tokens, std::span<std::int32_t> ids) const {
  find_expected(tokens, ids);
  std::vector<std::uint32_t> found(tokens.size());
  std::size_t count = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    __builtin_prefetch(spans_.data() + std::max(ids[i], 0));
    found[count] = i;
    count += ids[i] != kNoToken ? 1 : 0;
  }
  found.resize(count);
  for (const std::uint32_t i : found) __builtin_prefetch(token(ids[i]).data());
  for (const std::uint32_t i : found) {
    if (token(ids[i]) != tokens[i]) ids[i] = kNoToken;
  }
}

void Vocabulary::place(std::string_view token, std::int32_t id, bool may_repeat) {
  const std::uint64_t hashed = hash(token);
  std::size_t slot = slot_of(hashed);
  if (slots_[slot].bits != 0) {
    hashes_differ_ = false;
    slot = slot_of(token, hashed);
  }
  if (slots_[slot].bits != 0 && !may_repeat) fail_repeated(token, id);
  slots_[slot].bits = (hashed & ~std::uint64_t{kMaxTokens}) | static_cast<std::uint64_t>(id + 1);
}

void Vocabulary::add(std::string_view token, std::int64_t id) { insert(token, id, false); }

void Vocabulary::append(std::string_view token) { insert(token, id_limit(), true); }

void Vocabulary::insert(std::string_view spelling, std::int64_t id, bool may_repeat) {
  if (id < 0 || id >= kMaxTokens ||
      text_.size() + spelling.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw Error(
        std::format("token \"{}\" has id {}, outside the limit of {} tokens", spelling, id, kMaxTokens));
  }
  if (!token(id).empty()) fail_repeated(spelling, id);
  if (2 * static_cast<std::size_t>(count_) >= slots_.size()) {
    const HugeArray<Slot> old = std::exchange(slots_, HugeArray<Slot>(2 * slots_.size()));
    for (const Slot slot : old.span()) {
      if (slot.bits != 0) place(token(slot.id()), slot.id());
    }
  }
  place(spelling, static_cast<std::int32_t>(id), may_repeat);
  if (id >= id_limit()) spans_.resize(id + 1);
  spans_[id] = {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(spelling.size())};
  text_ += spelling;
  longest_ = std::max(longest_, spelling.size());
  ++count_;
}

std::string Vocabulary::fingerprint() const {
  // By id, since files list tokens in any order.
  std::vector<std::uint64_t> hashes(spans_.size());
  for (std::int32_t id = 0; id < id_limit(); ++id)
    hashes[id] = XXH3_64bits(token(id).data(), token(id).size());
  return dcp::fingerprint(std::as_bytes(std::span(hashes)));
}

}  // namespace dcp
