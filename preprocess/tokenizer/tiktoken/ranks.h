// What the readers of tiktoken's vocabularies share. These files rank tokens of bytes, and list no merges.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/files/json_file.h"
#include "tokenizer/subword_tokenizer.h"

namespace dcp {

// Collects ranked tokens into a BPE model. A token's id is its rank plus `first_id`.
class RankedTokens {
 public:
  RankedTokens(std::size_t expected_count, std::int64_t first_id)
      : vocabulary_(expected_count), first_id_(first_id) {}

  // Returns the token's bytes, which stay valid until the next call. A repeated token may be reported by a
  // later call.
  std::string_view add(std::string_view base64, std::int64_t rank);
  const Vocabulary& vocabulary();
  // Throws Error if some byte has no token.
  BpeSpec finish() &&;

 private:
  struct Waiting {
    std::string token;
    std::int64_t id = 0;
  };

  void add_waiting();

  Vocabulary vocabulary_;
  std::int64_t first_id_;
  std::string bytes_;
  // Tokens wait here while their slots in the vocabulary are prefetched.
  std::array<Waiting, Vocabulary::kPrefetchAhead> waiting_;
  std::size_t waiting_count_ = 0;
};

// Reads a JSON list of {rank, token_bytes} until the ids reach `vocab_size`. The special tokens take the ids
// below `first_id`.
BpeSpec read_ranked_list(simdjson::dom::array entries, std::int64_t first_id, std::int64_t vocab_size);

// Adds the steps that `tiktoken` runs before its merges. `regex` is in the syntax of fancy-regex.
void add_tiktoken_steps(std::string_view regex, ChainBuilder& chain);

// Gives each id below `count` a special token: first the named ones, and then <SPECIAL_n>.
std::vector<AddedToken> numbered_special_tokens(const std::vector<std::string>& named, std::int64_t count);

}  // namespace dcp
