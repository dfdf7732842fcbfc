#include "tokenizer/cache/word_encoder.h"

#include <algorithm>
#include <utility>

namespace dcp {
namespace {

// Ids are packed in groups of this many, so that their count rarely costs a branch.
constexpr std::size_t kGroupIds = 8;
constexpr std::size_t kSpillBlockBytes = 32;  // Long words and spilled ids are copied in such blocks.

}  // namespace

WordEncoder::WordEncoder(std::unique_ptr<Segmenter> segmenter, std::shared_ptr<WordCache> cache,
                         std::int64_t id_limit)
    : segmenter_(std::move(segmenter)), cache_(std::move(cache)), id_bytes_(id_limit <= 1 << 16 ? 2 : 4) {
  // With room for a full queue, the buffer never moves.
  long_words_.extend(kQueueWords * Segmenter::kMaxBatchWordBytes);
  cache_->renew(table_);
}

void WordEncoder::start(TokenBuffer& out) {
  out_ = &out;
  clear();
}

void WordEncoder::clear() {
  queued_ = recent_bytes_ = 0;
  long_words_.clear();
  text_ends_.clear();
}

void WordEncoder::add_words(const char* text, std::span<const std::uint32_t> bounds) {
  while (bounds.size() > 1) {
    flush_if_full();
    const auto part = bounds.first(std::min(bounds.size(), RecentWords::kMaxWords + 1));
    recent_bytes_ = recent_.look_up(text, part, recent_ids_.data(), recent_bytes_, lookup_);
    if (!queue_missing(text, part.data())) flush();
    bounds = bounds.subspan(part.size() - 1);
  }
}

// Returns false if a queued word is too long to be copied, and so still lies in `text`.
bool WordEncoder::queue_missing(const char* text, const std::uint32_t* bounds) {
  const WordTable& table = *table_;
  const std::size_t count = lookup_.missing_count;
  Queued* queued = &queue_[queued_];
  bool all_copied = true;
  for (std::size_t n = 0; n < count; ++n, ++queued) {
    const std::size_t i = lookup_.missing[n];
    const std::size_t size = bounds[i + 1] - bounds[i];
    const char* word = reinterpret_cast<const char*>(&queued->key);
    std::uint64_t hash = WordTable::hash_of_short(lookup_.keys[i]);
    if (size > WordKey::kMaxWordBytes) {
      word = text + bounds[i];
      if (size <= Segmenter::kMaxBatchWordBytes) {
        hash = WordTable::hash_of_long({word, size});
        char* const copy = reinterpret_cast<char*>(long_words_.extend(size).data());
        word = copy_blocks<kSpillBlockBytes>(word, size, copy) - size;
      } else {
        all_copied = false;
      }
    }
    table.prefetch(hash);
    queued->key = lookup_.keys[i];
    queued->word = {word, size};
    queued->hash = hash;
    queued->slot = lookup_.slots[i];
    queued->place = lookup_.places[i];
    queued->end_place = lookup_.places[i + 1];
  }
  queued_ += count;
  return all_copied;
}

void WordEncoder::add_id(std::int32_t id) {
  if (id_bytes_ == 2 && id >= 1 << 16) {  // An added token may lie past the model's ids.
    flush();
    return out_->push_back(id);
  }
  flush_if_full();
  const std::array<std::int32_t, kGroupIds> group{id};
  recent_bytes_ = pack(std::span(group).first(1), &recent_ids_[recent_bytes_]) - recent_ids_.data();
}

void WordEncoder::end_text(std::vector<std::size_t>& ends) {
  ends_ = &ends;
  ends.push_back(0);
  text_ends_.push_back({queued_, recent_bytes_});
}

void WordEncoder::drop_open_text() {
  if (text_ends_.empty()) return clear();
  queued_ = text_ends_.back().queued;
  recent_bytes_ = text_ends_.back().place;
}

void WordEncoder::flush_if_full() {
  if (queued_ >= kFlushWords || recent_bytes_ >= kFlushBytes) flush();
}

void WordEncoder::flush() {
  if (queued_ == 0 && recent_bytes_ == 0 && text_ends_.empty()) return;
  const std::size_t unknown = find_in_table();
  const bool has_room = unknown == 0 || encode_new_words(std::span(unknown_).first(unknown));
  emit();
  clear();
  if (!has_room) cache_->renew(table_);
}

// Lists the words that the table lacks in `unknown_`, and returns their count.
std::size_t WordEncoder::find_in_table() {
  const WordTable& table = *table_;
  const WordEntry* const none = table.none();
  std::array<std::uint16_t, kQueueWords> likely;
  std::size_t unknown = 0;
  for (std::size_t i = 0, count = queued_; i < count; ++i) {
    const WordEntry* const record = queue_[i].record = table.guess(queue_[i].hash);
    __builtin_prefetch(record);
    __builtin_prefetch(record + (queue_[i].word.size() > WordKey::kMaxWordBytes ? 2 : 0));
    likely[i - unknown] = unknown_[unknown] = i;
    unknown += record == none;
  }
  spilled_id_bytes_ = 0;
  for (const std::uint16_t i : std::span(likely).first(queued_ - unknown)) {
    Queued& queued = queue_[i];
    if (!WordTable::is_record_of(queued.record, queued.key, queued.word)) [[unlikely]] {
      queued.record = table.find(queued.hash, queued.key, queued.word);
      if (queued.record == none) unknown_[unknown++] = i;
    }
    if (queued.record->is_spilled()) {
      spilled_id_bytes_ += queued.record->spilled_sizes().id_bytes;
    } else {
      recent_.put(queued.slot, *queued.record);
    }
  }
  return unknown;
}

// A new word often comes several times in a row, so its repeats are found here and not encoded again.
std::size_t WordEncoder::list_new_words(std::span<const std::uint16_t> unknown) {
  std::size_t count = 0;
  for (const std::uint16_t i : unknown) {
    Queued& queued = queue_[i];
    if (queued.word.size() > Segmenter::kMaxBatchWordBytes) {
      queued.record = nullptr;
      continue;
    }
    std::uint16_t& number = new_word_by_hash_[queued.hash % new_word_by_hash_.size()];
    const bool is_likely = (number < count) & (new_listed_[number].hash == queued.hash);
    if (!is_likely || new_words_[number] != queued.word) {
      number = count++;
      new_words_[number] = queued.word;
      first_queued_[number] = &queued;
      new_listed_[number].hash = queued.hash;
    }
    queued.new_word = number;
  }
  return count;
}

// Returns whether the table had room for them.
bool WordEncoder::encode_new_words(std::span<const std::uint16_t> unknown) {
  const std::span<const std::string_view> words(new_words_.data(), list_new_words(unknown));
  new_ids_.truncate(0);
  segmenter_->encode_batch(words, new_ids_, new_id_ends_.data());
  new_ids_.make_room(kGroupIds);
  new_records_.clear();
  new_records_.extend(words.size() * (2 * sizeof(WordEntry) + Segmenter::kMaxBatchWordBytes) +
                      new_ids_.size() * id_bytes_);
  auto* const records = reinterpret_cast<WordEntry*>(new_records_.data());
  std::size_t used = 0;
  for (std::size_t n = 0, first = 0; n < words.size(); first = new_id_ends_[n++]) {
    const auto ids = new_ids_.ids().subspan(first, new_id_ends_[n] - first);
    const std::size_t id_bytes = ids.size() * id_bytes_;
    new_listed_[n].index = used;
    WordEntry& entry = records[used++];
    entry.key = first_queued_[n]->key;
    if (words[n].size() <= WordKey::kMaxWordBytes &&
        id_bytes <= WordEntry::kIdBytes - (id_bytes_ == 2 ? 1 : 0)) {
      pack(ids, reinterpret_cast<char*>(&entry) + sizeof(WordKey));
      entry.ids.back() = static_cast<char>(id_bytes);
      recent_.put(first_queued_[n]->slot, entry);
      continue;
    }
    entry.spill({id_bytes, static_cast<std::uint32_t>(words[n].size())});
    pack(ids, copy_blocks<kSpillBlockBytes>(words[n].data(), words[n].size(),
                                            reinterpret_cast<char*>(records + used)));
    used += WordTable::size_of(&entry) - 1;
  }
  for (const std::uint16_t i : unknown) {
    Queued& queued = queue_[i];
    if (queued.record == nullptr) continue;
    queued.record = records + new_listed_[queued.new_word].index;
    spilled_id_bytes_ += queued.record->is_spilled() ? queued.record->spilled_sizes().id_bytes : 0;
  }
  return table_->add({records, used}, std::span(new_listed_).first(words.size()));
}

// Puts the queued words' ids in their places among those of the recent words.
void WordEncoder::emit() {
  joined_.clear();
  joined_.extend(recent_bytes_ + queued_ * WordEntry::kIdBytes + spilled_id_bytes_);
  char* end = joined_.data();
  std::size_t emitted = 0;
  std::size_t place = 0;
  const auto emit_up_to = [&](TextEnd limit) {
    for (const Queued& queued : std::span(queue_).subspan(emitted, limit.queued - emitted)) {
      const WordEntry* const record = queued.record;
      const std::size_t run = std::exchange(place, queued.end_place);
      end = copy_blocks<kRunBytes>(&recent_ids_[run], queued.place - run, end);
      if (record == nullptr) [[unlikely]] {
        unpack({joined_.data(), std::exchange(end, joined_.data())});
        segmenter_->encode(queued.word, *out_);
      } else if (record->is_spilled()) {
        end = copy_blocks<kSpillBlockBytes>(WordTable::ids_of(record), record->spilled_sizes().id_bytes, end);
      } else {
        const std::size_t size = record->id_bytes();
        std::memcpy(end, record->ids.data(), WordEntry::kIdBytes);
        end[WordEntry::kIdBytes - 1] = 0;
        end += size;
      }
    }
    end = copy_blocks<kRunBytes>(&recent_ids_[place], limit.place - place, end);
    emitted = limit.queued;
    place = limit.place;
  };
  for (std::size_t i = 0; i <= text_ends_.size(); ++i) {
    const bool is_open = i == text_ends_.size();
    emit_up_to(is_open ? TextEnd{queued_, recent_bytes_} : text_ends_[i]);
    if (!is_open)
      (*ends_)[ends_->size() - text_ends_.size() + i] = out_->size() + (end - joined_.data()) / id_bytes_;
  }
  unpack({joined_.data(), end});
}

// Reads and writes whole groups, and returns the end of the ids.
char* WordEncoder::pack(std::span<const std::int32_t> ids, char* bytes) const {
  if (id_bytes_ == 4)
    return copy_blocks<4 * kGroupIds>(reinterpret_cast<const char*>(ids.data()), ids.size_bytes(), bytes);
  for (std::size_t at = 0; at < ids.size(); at += kGroupIds) {
    std::array<std::uint16_t, kGroupIds> group;
    for (std::size_t i = 0; i < kGroupIds; ++i) group[i] = static_cast<std::uint16_t>(ids.data()[at + i]);
    std::memcpy(bytes + 2 * at, group.data(), sizeof(group));
  }
  return bytes + 2 * ids.size();
}

void WordEncoder::unpack(std::string_view bytes) {
  if (id_bytes_ == 4)
    return out_->append({reinterpret_cast<const std::int32_t*>(bytes.data()), bytes.size() / 4});
  const std::span ids(reinterpret_cast<const std::uint16_t*>(bytes.data()), bytes.size() / 2);
  out_->set_end(std::ranges::copy(ids, out_->make_room(ids.size())).out);
}

}  // namespace dcp
