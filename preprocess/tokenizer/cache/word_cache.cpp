#include "tokenizer/cache/word_cache.h"

#include <utility>

namespace dcp {
namespace {

// A small job would spend more time on zeroing a large table than on encoding.
constexpr int kFirstBits = 16;
constexpr int kMaxBits = 21;

}  // namespace

void WordCache::renew(std::shared_ptr<WordTable>& table) {
  // While another encoder builds the next table, the last one still serves.
  const std::unique_lock lock = table ? std::unique_lock(mutex_, std::try_to_lock) : std::unique_lock(mutex_);
  if (!lock) return;
  if (table == newest_) {
    auto next = std::make_shared<WordTable>(table ? kMaxBits : kFirstBits);
    if (table && table->bits() < kMaxBits) next->add_all(*table);
    newest_ = std::move(next);
  }
  table = newest_;
}

}  // namespace dcp
