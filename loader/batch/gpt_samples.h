// Megatron's GPT samples: windows of seq_length + 1 tokens over shuffled documents.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "loader/batch/set_files.h"

namespace dcp::batch {

// A run of stored tokens.
struct Extent {
  std::uint64_t offset_bytes = 0;
  std::int64_t tokens = 0;
};

// Finds samples and reads their tokens. It holds one dataset's files at a time, and belongs to one thread.
class GptSampleCursor {
 public:
  GptSampleCursor(SetFiles& files, std::int64_t seq_length) : files_(files), seq_length_(seq_length) {}

  // Goes to a sample of the set.
  void seek(std::int64_t sample);
  // Copies that sample's tokens from `first` on. Token is std::int32_t, or std::uint16_t if all the data is.
  template <typename Token>
  void gather(std::int64_t first, std::span<Token> out) const;

 private:
  void find_extents(std::int64_t sample);

  SetFiles& files_;
  std::int64_t seq_length_;
  std::int64_t dataset_number_ = -1;
  OpenDataset dataset_;
  std::vector<std::int64_t> sequences_;
  std::vector<Extent> extents_;
};

}  // namespace dcp::batch
