#include "tokenizer/tiktoken/ranks.h"

#include <algorithm>
#include <format>
#include <utility>

#include "tokenizer/bpe/byte_alphabet.h"
#include "tokenizer/bpe/ranked_merges.h"
#include "tokenizer/files/base64.h"

namespace dcp {

std::string_view RankedTokens::add(std::string_view base64, std::int64_t rank) {
  if (base64.empty() || !decode_base64(base64, bytes_))
    throw Error(std::format("the token {:?} is not base64", base64.substr(0, 80)));
  if (waiting_count_ == waiting_.size()) add_waiting();
  Waiting& next = waiting_[waiting_count_++];
  next.token.clear();
  byte_alphabet::encode(bytes_, next.token);
  next.id = first_id_ + rank;
  vocabulary_.prefetch(next.token);
  return bytes_;
}

void RankedTokens::add_waiting() {
  for (const Waiting& each : std::span(waiting_).first(std::exchange(waiting_count_, 0)))
    vocabulary_.add(each.token, each.id);
}

const Vocabulary& RankedTokens::vocabulary() {
  add_waiting();
  return vocabulary_;
}

BpeSpec RankedTokens::finish() && {
  add_waiting();
  for (int byte = 0; byte < 256; ++byte) {
    std::string token;
    byte_alphabet::encode(std::string(1, static_cast<char>(byte)), token);
    if (vocabulary_.find(token) == kNoToken)
      throw Error(std::format(
          "the byte 0x{:02X} has no token, so the file is not a whole tiktoken vocabulary", byte));
  }
  std::vector<std::int32_t> ranks(vocabulary_.id_limit(), kNoRank);
  for (std::int32_t id = 0; id < vocabulary_.id_limit(); ++id) {
    if (!vocabulary_.token(id).empty()) ranks[id] = static_cast<std::int32_t>(id - first_id_);
  }
  BpeSpec spec;
  spec.merges = merges_from_ranks(vocabulary_, ranks);
  spec.vocabulary = std::move(vocabulary_);
  spec.ignore_merges = true;
  return spec;
}

BpeSpec read_ranked_list(simdjson::dom::array entries, std::int64_t first_id, std::int64_t vocab_size) {
  if (first_id + static_cast<std::int64_t>(entries.size()) < vocab_size) {
    throw Error(std::format("its {} tokens and {} special ones are fewer than the vocabulary size of {}",
                            entries.size(), first_id, vocab_size));
  }
  RankedTokens tokens(vocab_size, first_id);
  std::int64_t rank = 0;
  for (auto entry = entries.begin(); first_id + rank < vocab_size; ++entry, ++rank) {
    const std::string_view bytes = tokens.add(field<std::string_view>(*entry, "token_bytes"), rank);
    if (field<std::int64_t>(*entry, "rank") != rank ||
        (rank < 256 && bytes != std::string(1, static_cast<char>(rank))))
      throw Error(
          std::format("entry {} is out of order: ranks count up from 0, and start with the 256 bytes", rank));
  }
  return std::move(tokens).finish();
}

void add_tiktoken_steps(std::string_view regex, ChainBuilder& chain) {
  const auto is_it = [&](const KnownPattern& known) {
    return known.regexes.size() == 1 && known.regexes[0] == regex;
  };
  if (std::ranges::any_of(known_patterns(), is_it)) {
    chain.split_on_regex(regex);
  } else {
    check_same_in_fancy_regex(regex);
    chain.split_on_regex(regex, SplitBehavior::kRemoved,
                         true);  // Text that the pattern does not match is dropped.
  }
  chain.byte_level();
}

std::vector<AddedToken> numbered_special_tokens(const std::vector<std::string>& named, std::int64_t count) {
  std::vector<AddedToken> tokens;
  tokens.reserve(count);
  for (std::int32_t id = 0; id < count; ++id) {
    tokens.push_back({.text = id < std::ssize(named) ? named[id] : std::format("<SPECIAL_{}>", id),
                      .id = id,
                      .special = true});
  }
  return tokens;
}

}  // namespace dcp
