// The words that a few encoders have seen between them. It grows to 80 MB, and then starts again.
// Thread-safe.
#pragma once

#include <memory>
#include <mutex>

#include "tokenizer/cache/word_table.h"

namespace dcp {

class WordCache {
 public:
  // Sharing spares each encoder the misses of the others. With more, the table would fill too often.
  static constexpr long kMaxEncoders = 8;

  // Replaces an encoder's table, which is null or full. A table stays valid for as long as it is held.
  void renew(std::shared_ptr<WordTable>& table);

 private:
  std::mutex mutex_;
  std::shared_ptr<WordTable> newest_;
};

}  // namespace dcp
