// Turns words into ids, nearly always by a cache lookup. Words wait in a queue so that their lookups are
// prefetched and their misses are merged together: their text must stay in place until flush().
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/token_buffer.h"
#include "preprocess/tokenizer/bpe/batch_merger.h"
#include "preprocess/tokenizer/bpe/word_cache.h"

namespace dcp {

class WordEncoder {
 public:
  explicit WordEncoder(const BpeModel& model);

  // Drops whatever a failed call left in the queue.
  void start(TokenBuffer& out);
  // Adds adjacent words, none empty, that start at `text` and end at these offsets. Needs kTextPadding.
  void add_words(const char* text, std::span<const std::uint32_t> ends);
  void add_id(std::int32_t id);
  void flush();

 private:
  static constexpr std::size_t kQueueWords = 512;

  // Its ids take the key's place once they are known.
  struct alignas(32) Queued {
    union {
      WordCache::Key key;
      WordCache::Ids ids;
    };
    const WordCache::Entry* home;
    const char* text;
  };

  std::string_view word(std::size_t i) const { return {queue_[i].text, sizes_[i]}; }
  std::size_t take_hits();
  void resolve(std::span<std::uint16_t> misses);
  void emit();
  void emit_uncached(std::string_view word);

  const BpeModel& model_;
  WordCache cache_;
  BatchMerger merger_;
  TokenBuffer* out_ = nullptr;
  std::size_t queued_ = 0;
  std::array<Queued, kQueueWords> queue_;
  std::array<std::uint32_t, kQueueWords> sizes_;
  std::array<std::uint16_t, kQueueWords> misses_;
  std::array<WordCache::Entry, kQueueWords> given_ids_;  // Stand-ins that make add_id() a hit.
  std::string scratch_;
};

}  // namespace dcp
