#include "tokenizer/sentencepiece/charsmap.h"

#include <simdjson.h>

#include <cstring>

#include "dcp/error.h"

namespace dcp {

void PrecompiledCharsMap::fail_damaged() { throw Error("the model's character map is damaged"); }

PrecompiledCharsMap::PrecompiledCharsMap(std::string_view stored) {
  if (stored.empty()) return;
  constexpr std::uint32_t kBlockBytes = 256 * sizeof(std::uint32_t);  // A node's children share a block.
  std::uint32_t darts_bytes = 0;
  if (stored.size() > sizeof(darts_bytes)) std::memcpy(&darts_bytes, stored.data(), sizeof(darts_bytes));
  if (darts_bytes == 0 || darts_bytes % kBlockBytes != 0 ||
      darts_bytes >= stored.size() - sizeof(darts_bytes))
    fail_damaged();
  darts_.resize(darts_bytes / sizeof(std::uint32_t));
  std::memcpy(darts_.data(), stored.data() + sizeof(darts_bytes), darts_bytes);
  replacements_ = stored.substr(sizeof(darts_bytes) + darts_bytes);
  if (!simdjson::validate_utf8(replacements_) || is_value(darts_[0])) fail_damaged();
  for (std::size_t node = 0; node < darts_.size(); ++node) {
    const std::size_t children = node ^ children_of(darts_[node]);
    if (is_value(darts_[node])) continue;
    if (children >= darts_.size() ||
        (ends_key(darts_[node]) && value_of(darts_[children]) >= replacements_.size()))
      fail_damaged();
  }
}

}  // namespace dcp
