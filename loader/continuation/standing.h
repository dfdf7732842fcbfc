// How far one source has been read, and the arithmetic that moves this figure on.
#pragma once

#include <cstdint>
#include <vector>

namespace dcp::index {

// The member names are keys of the stored record.
struct Standing {
  // At the start of a source. `samples` is 0 for GPT samples.
  static Standing unread(std::int64_t tokens, std::int64_t samples = 0) {
    return {0, 0, {tokens, tokens}, std::vector<std::int64_t>(samples == 0 ? 0 : 2, samples)};
  }

  // A sample takes `seq_length` of a GPT source's tokens, or one of another source's samples.
  Standing after(std::int64_t samples, std::int64_t seq_length) const;
  // How many more samples fit in the current epoch.
  std::int64_t samples_left(std::int64_t seq_length) const {
    return epoch_samples.empty() ? epoch_tokens.front() / seq_length : epoch_samples.front();
  }

  std::int64_t tokens_seen = 0;
  std::int64_t epoch = 0;  // The current epoch, from 0. It may have nothing left.
  // What is left of the current epoch, and then the size of each later epoch. The last entry is the size of
  // the source, and stands for all further epochs. An epoch is smaller if Megatron has read part of it ahead.
  std::vector<std::int64_t> epoch_tokens = {};
  std::vector<std::int64_t> epoch_samples = {};  // The same list in samples. It is empty for GPT samples.

  bool operator==(const Standing&) const = default;
};

}  // namespace dcp::index
