// Finds the most likely tokens of a text under a unigram model. An object belongs to one thread at a time.
//
// Rounding decides between segmentations that tie (a run of dots is enough), so the sums are made in the
// reference's type and order: float for `sentencepiece`, and double for `tokenizers`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tokenizer/models/token_trie.h"
#include "tokenizer/models/vocabulary.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {

template <typename Score>
class Viterbi {
 public:
  // Both references score an unknown character this far below the least likely token.
  static constexpr Score kUnknownPenalty = 10;

  // `scores` is indexed by id. It and `tokens` must outlive this object.
  Viterbi(const TokenTrie& tokens, std::span<const Score> scores, Score unknown_score)
      : tokens_(tokens), scores_(scores), unknown_score_(unknown_score) {}

  // Calls `visit(token, id)` for each token in order. A character without a token has the id kNoToken.
  template <typename Visit>
  void search(std::string_view text, Visit visit) {
    // An exception may have ended the last search.
    std::fill_n(lattice_.begin(), std::exchange(reach_, 0) + 1, Node());
    // Where no token spans a place, every path passes through it. So the text before that place is settled,
    // and the lattice stays small however long the text is.
    while (!text.empty()) {
      std::size_t end = 0;
      do end += extend_from(text, end);
      while (end < reach_);
      best_ends_.clear();
      for (std::size_t at = end; at > 0; at -= lattice_[at].size) best_ends_.push_back(at);
      for (const std::size_t at : best_ends_ | std::views::reverse)
        visit(text.substr(at - lattice_[at].size, lattice_[at].size), lattice_[at].id);
      text.remove_prefix(end);
      lattice_[0].score = lattice_[end].score;
      std::fill_n(lattice_.begin() + 1, end, Node());
      reach_ = 0;
    }
  }

 private:
  // The best path to a byte offset, and the last token on it.
  struct Node {
    Score score = 0;
    std::int32_t id = kNoToken;
    std::uint32_t size = 0;  // 0 until a path arrives.
  };

  // Tries each token that starts at `start`, and returns the size of the character there.
  std::size_t extend_from(std::string_view text, std::size_t start) {
    if constexpr (std::is_same_v<Score, float>) recentre(start);
    const std::size_t char_size = utf8::decode(&text[start]).size;
    const std::size_t needed = start + std::max(char_size, tokens_.longest_token_bytes()) + 1;
    if (needed > lattice_.size()) lattice_.resize(2 * needed);
    Node* const from = &lattice_[start];
    const Score* const scores = scores_.data();
    const Score so_far = from->score;
    std::size_t longest = char_size;
    bool char_is_token = false;
    tokens_.for_each_prefix(tokens_.root(), text.substr(start), [&](std::size_t size, std::int32_t id) {
      offer(from[size], {scores[id] + so_far, id, static_cast<std::uint32_t>(size)});
      char_is_token |= size == char_size;
      longest = size;
    });
    if (!char_is_token)
      offer(from[char_size], {unknown_score_ + so_far, kNoToken, static_cast<std::uint32_t>(char_size)});
    reach_ = std::max(reach_, start + longest);
    return char_size;
  }

  // Which path wins is hard to predict, so the winner is chosen by its index and not by a branch.
  static void offer(Node& best, Node path) {
    const Node paths[] = {best, path};
    best = paths[int{best.size == 0} | int{path.score > best.score}];
  }

  // `sentencepiece` shifts the scores back towards zero before a float loses too much precision.
  void recentre(std::size_t start) {
    constexpr Score kRecentreBeyond = 100000;
    const Score offset = lattice_[start].score;
    if (std::abs(offset) <= kRecentreBeyond) return;
    for (std::size_t at = start; at <= reach_; ++at) lattice_[at].score -= offset;
  }

  const TokenTrie& tokens_;
  std::span<const Score> scores_;
  Score unknown_score_;
  std::vector<Node> lattice_ = std::vector<Node>(64);
  std::size_t reach_ = 0;  // The furthest offset that a path has arrived at.
  std::vector<std::size_t> best_ends_;
};

}  // namespace dcp
