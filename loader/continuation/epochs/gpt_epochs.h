// The epoch-by-epoch order of one source's GPT samples, from any point of its history on.
//
// An epoch lays its shuffled documents end to end, cuts that stream into windows of `seq_length` inputs, and
// reads the windows in a shuffled order. The few tokens that are left over start a window which goes on into
// the next epoch, and which is read between the two. After a change of length, what is unread of the stream
// is joined up and cut again. So every token is an input exactly once in each epoch.
//
// Epoch 0 of a fresh source is shuffled as Megatron shuffles a single epoch. A source that Megatron read for
// less than an epoch therefore simply goes on with Megatron's next sample.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "continuation/epochs/seen_counts.h"
#include "continuation/history.h"
#include "continuation/standing.h"
#include "order/numpy_random.h"

namespace dcp::index {

// Megatron's three arrays, except that `documents` may also hold parts of documents. A whole document is its
// number. A part is three entries: the complement of the number, the first token and the end.
struct GptIndices {
  std::vector<std::int32_t> documents;
  std::vector<std::int64_t> starts;  // Two numbers for each window: a place in `documents`, and an offset.
  std::vector<std::int64_t> shuffle;
};

class GptEpochs {
 public:
  // Replays the history, and then stands ready to go on under `layout`. The `lengths` must outlive this
  // object, and must not all be 0.
  GptEpochs(std::span<const std::int32_t> lengths, const SourceHistory& history, const SampleLayout& layout);

  Standing standing() const;
  // The indices of the next samples.
  GptIndices indices(std::int64_t samples) const;

 private:
  class Stream;

  void start_epoch(std::int64_t epoch, std::int64_t head);
  void advance(const Stint& stint);
  // Returns the generator that Megatron would go on with, if this epoch is shuffled as Megatron's.
  std::optional<NumpyRandom> shuffle_documents(std::int64_t epoch, std::vector<std::int32_t>& entries) const;

  const SampleLayout layout_;
  const std::uint32_t seed_;  // The source's first seed orders its documents for good.
  SeenCounts seen_;
  std::int64_t tokens_seen_ = 0;
  std::int64_t epoch_ = 0;
  std::int64_t head_ = 0;    // The first tokens of the epoch, which went into the window that led into it.
  std::int64_t left_ = 0;    // The epoch's unread tokens. There is always at least one.
  std::vector<Stint> cuts_;  // What has been read of the epoch after its head.
};

}  // namespace dcp::index
