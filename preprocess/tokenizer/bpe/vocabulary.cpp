#include "preprocess/tokenizer/bpe/vocabulary.h"

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "dcp/checksum.h"
#include "dcp/error.h"

namespace dcp {

Vocabulary::Vocabulary(std::size_t expected_count) : slots_(std::bit_ceil(2 * expected_count + 2)) {
  spans_.reserve(expected_count);
}

std::uint32_t Vocabulary::hash(std::string_view token) {
  return static_cast<std::uint32_t>(XXH3_64bits(token.data(), token.size()));
}

std::size_t Vocabulary::slot_of(std::string_view wanted, std::uint32_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t i = hash & mask;
  while (slots_[i].id != kNoToken && (slots_[i].hash != hash || token(slots_[i].id) != wanted))
    i = (i + 1) & mask;
  return i;
}

std::vector<std::int32_t> Vocabulary::find_all(std::span<const std::string_view> tokens) const {
  std::vector<std::uint32_t> hashes(tokens.size());
  std::vector<std::int32_t> ids(tokens.size());
  const auto home = [&](std::size_t i) { return &slots_[hashes[i] & (slots_.size() - 1)]; };
  for (std::size_t i = 0; i < ids.size(); ++i) {
    hashes[i] = hash(tokens[i]);
    __builtin_prefetch(home(i));
  }
  for (std::size_t i = 0; i < ids.size(); ++i) __builtin_prefetch(token(std::max(home(i)->id, 0)).data());
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = slots_[slot_of(tokens[i], hashes[i])].id;
  return ids;
}

void Vocabulary::add(std::string_view spelling, std::int64_t id) {
  if (id < 0 || id >= kMostTokens ||
      text_.size() + spelling.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw Error(
        fmt::format("token \"{}\" has id {}, outside the limit of {} tokens", spelling, id, kMostTokens));
  }
  if (2 * static_cast<std::size_t>(count_) >= slots_.size()) {
    for (const Slot old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.id != kNoToken) slots_[slot_of(token(old.id), old.hash)] = old;
    }
  }
  const std::uint32_t spelling_hash = hash(spelling);
  Slot& slot = slots_[slot_of(spelling, spelling_hash)];
  if (slot.id != kNoToken || !token(id).empty()) {
    throw Error(fmt::format("token \"{}\" or its id {} is in the vocabulary twice", spelling, id));
  }
  if (id >= id_limit()) spans_.resize(id + 1);
  spans_[id] = {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(spelling.size())};
  text_ += spelling;
  slot = {spelling_hash, static_cast<std::int32_t>(id)};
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
