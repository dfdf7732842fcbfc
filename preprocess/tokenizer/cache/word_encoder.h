// Turns words into ids, nearly always by a cache lookup. Words wait in a queue so that their lookups are
// prefetched and their misses reach the model together: their text must stay in place until flush().
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "dcp/token_buffer.h"
#include "tokenizer/cache/word_cache.h"
#include "tokenizer/models/model.h"

namespace dcp {

class WordEncoder {
 public:
  WordEncoder(std::unique_ptr<Segmenter> segmenter, std::shared_ptr<WordCache> cache);

  // Drops whatever a failed call left in the queue.
  void start(TokenBuffer& out);
  // Adds adjacent words, none empty, that start at `text` and end at these offsets. Needs kTextPadding.
  void add_words(const char* text, std::span<const std::uint32_t> ends);
  void add_id(std::int32_t id);
  void flush();

 private:
  static constexpr std::size_t kQueueWords = Segmenter::kMaxBatchWords;

  // Its ids take the key's place once they are known.
  struct alignas(32) Queued {
    union {
      WordKey key;
      WordIds ids;
    };
    const WordTable::Entry* home;
    const char* text;
  };

  std::string_view word(std::size_t i) const { return {queue_[i].text, sizes_[i]}; }
  std::size_t take_hits();
  std::size_t probe_misses(std::span<std::uint16_t> misses);
  void encode_new_words(std::span<std::uint16_t> unknown);
  void emit();

  std::unique_ptr<Segmenter> segmenter_;
  std::shared_ptr<WordCache> cache_;
  std::shared_ptr<WordTable> table_;
  TokenBuffer new_ids_;  // The ids of the queue's new words.
  TokenBuffer* out_ = nullptr;
  std::size_t queued_ = 0;
  std::array<Queued, kQueueWords> queue_;
  std::array<std::uint32_t, kQueueWords> sizes_;
  std::array<std::uint16_t, kQueueWords> misses_;
  std::array<WordTable::Entry, kQueueWords> given_ids_;  // Stand-ins that make add_id() a hit.
  std::array<std::string_view, kQueueWords> new_words_;
  std::array<std::size_t, kQueueWords> new_id_ends_;
};

}  // namespace dcp
