// Megatron's GPT samples: windows of seq_length + 1 tokens over shuffled documents.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "files/stored_tokens.h"
#include "order/set_cursor.h"
#include "reader/opened_set.h"

namespace dcp::batch {

// Finds samples and reads their tokens. It belongs to one thread.
class GptSampleCursor {
 public:
  explicit GptSampleCursor(const OpenedSet& set) : set_(set), cursor_(set.files) {}

  // Goes to a sample of the set.
  void seek(std::int64_t sample);
  std::int64_t source() const { return cursor_.source(); }
  // One for each sequence that the sample takes from.
  std::span<const Extent> extents() const { return extents_; }
  // Copies the sample's tokens from `first` on. A partial sample is filled up with the pad id.
  template <typename Token>
  void gather(std::int64_t first, std::span<Token> out) const;
  // Takes the masked documents among tokens that gather() has copied out of the loss.
  void mask(std::int64_t first, std::span<std::int32_t> tokens) const;

 private:
  // A run of one sequence's tokens. An end of -1 is the sequence's own end.
  struct Part {
    std::int64_t sequence = 0;
    std::int64_t begin = 0;
    std::int64_t end = -1;
  };

  void read_parts(std::int64_t sample, std::int64_t first_entry, std::int64_t last_entry);
  // Calls visit(offset_bytes, run) for each run of `tokens` that lies in one extent. Returns what is left.
  template <typename Token, typename Visit>
  std::span<Token> for_each_run(std::int64_t first, std::span<Token> tokens, const Visit& visit) const;

  const OpenedSet& set_;
  SetCursor cursor_;
  std::vector<std::int64_t> entries_;
  std::vector<Part> parts_;
  std::vector<Extent> extents_;
};

}  // namespace dcp::batch
