// Turns words into ids, nearly always by a cache lookup.
//
// A word is looked for in the encoder's own RecentWords, then in the shared WordTable, and only then given to
// the model. The ids of recent words are stored at once. The other words wait in a queue, so that their
// lookups are prefetched and they reach the model together. flush() then puts their ids in their places.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "dcp/internal/byte_buffer.h"
#include "dcp/token_buffer.h"
#include "tokenizer/cache/recent_words.h"
#include "tokenizer/cache/word_cache.h"
#include "tokenizer/models/model.h"

namespace dcp {

class WordEncoder {
 public:
  // The segmenter's ids are below `id_limit`. All encoders of one cache must have the same limit.
  WordEncoder(std::unique_ptr<Segmenter> segmenter, std::shared_ptr<WordCache> cache, std::int64_t id_limit);

  // Drops whatever is in the queue.
  void start(TokenBuffer& out);
  // Adds the words of `text` that lie between these offsets. None is empty. The text needs kTextPadding, and
  // the offsets need RecentWords::kPadding.
  void add_words(const char* text, std::span<const std::uint32_t> bounds);
  void add_id(std::int32_t id);
  // Adds an element to `ends`. By the next flush(), it is the size of the output after the words so far.
  void end_text(std::vector<std::size_t>& ends);
  // Drops the queued words that follow the last end_text().
  void drop_open_text();
  void flush();

 private:
  // A longer queue would hold more repeats of words that it has not yet added to the recent ones.
  static constexpr std::size_t kFlushWords = 256;
  static constexpr std::size_t kQueueWords = kFlushWords + RecentWords::kMaxWords;
  static constexpr std::size_t kFlushBytes = 32 << 10;
  static constexpr std::size_t kRunBytes = 64;  // The ids between two queued words are copied in such blocks.
  static_assert(kQueueWords <= Segmenter::kMaxBatchWords);

  struct Queued {
    WordKey key;
    std::string_view word;  // It lies in the key or in `long_words_`, unless it is too long to cache.
    std::uint64_t hash;
    const WordEntry* record;  // It is null for a word that is too long to cache.
    std::uint32_t slot;       // In the recent words.
    // Its ids replace those between these two places in `recent_ids_`.
    std::uint16_t place;
    std::uint16_t end_place;
    std::uint16_t new_word;  // Its number among the distinct words that the table lacks.
  };
  struct TextEnd {
    std::size_t queued;
    std::size_t place;
  };

  void clear();
  void flush_if_full();
  bool queue_missing(const char* text, const std::uint32_t* bounds);
  std::size_t find_in_table();
  std::size_t list_new_words(std::span<const std::uint16_t> unknown);
  bool encode_new_words(std::span<const std::uint16_t> unknown);
  void emit();
  char* pack(std::span<const std::int32_t> ids, char* bytes) const;
  void unpack(std::string_view bytes);

  std::unique_ptr<Segmenter> segmenter_;
  std::shared_ptr<WordCache> cache_;
  std::shared_ptr<WordTable> table_;
  const std::size_t id_bytes_;
  TokenBuffer* out_ = nullptr;
  std::vector<std::size_t>* ends_ = nullptr;

  RecentWords recent_;
  RecentWords::Lookup lookup_{};
  std::array<char, kFlushBytes + RecentWords::kMaxWords * WordEntry::kIdBytes + kRunBytes> recent_ids_;
  std::size_t recent_bytes_ = 0;

  std::array<Queued, kQueueWords + 1> queue_;  // The last element is the padding of the word in a key.
  std::size_t queued_ = 0;
  ByteBuffer long_words_;
  std::vector<TextEnd> text_ends_;
  std::size_t spilled_id_bytes_ = 0;  // Of all queued words.
  ByteBuffer joined_;                 // The ids of all words, in order.

  std::array<std::uint16_t, kQueueWords> unknown_;  // The queued words that the table lacks.
  std::array<std::uint16_t, 2048> new_word_by_hash_{};
  std::array<std::string_view, kQueueWords> new_words_;
  std::array<const Queued*, kQueueWords> first_queued_;
  std::array<std::size_t, kQueueWords> new_id_ends_;
  std::array<WordTable::NewRecord, kQueueWords> new_listed_;
  TokenBuffer new_ids_;
  ByteBuffer new_records_;
};

}  // namespace dcp
