#include "tokenizer/cache/word_cache.h"

#include <algorithm>

namespace dcp {
namespace {

constexpr int kFirstBits = 16;
constexpr int kMaxBits = 21;

}  // namespace

void WordCache::renew(std::shared_ptr<WordTable>& table) {
  if (table && !table->is_overloaded() && !table->is_out_of_space()) return;
  // While another encoder builds the next table, the last one still serves.
  const std::unique_lock lock = table ? std::unique_lock(mutex_, std::try_to_lock) : std::unique_lock(mutex_);
  if (!lock) return;
  if (!newest_) {
    newest_ = std::make_shared<WordTable>(kFirstBits);
  } else if (table == newest_) {
    const bool can_grow = table->bits() < kMaxBits && !table->is_out_of_space();
    newest_ = can_grow ? std::make_shared<WordTable>(std::min(table->bits() + 2, kMaxBits), *table)
                       : std::make_shared<WordTable>(table->bits());
  }
  table = newest_;
}

}  // namespace dcp
