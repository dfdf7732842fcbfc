// A tokenizer's hash is the fingerprint of its own file. If the settings beside that file add tokens, a "+"
// and the fingerprint of the added tokens follow.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace dcp {

// Whether a tokenizer knows every id of data that a manifest records as made with `recorded_hash`. Older
// releases left out the tokens that settings add, and their datasets are still read.
inline bool can_read(std::string_view tokenizer_hash, std::string_view recorded_hash) {
  return tokenizer_hash == recorded_hash ||
         tokenizer_hash.substr(0, tokenizer_hash.find('+')) == recorded_hash;
}

// For messages.
inline std::string short_hash(std::string_view hash) {
  const std::size_t plus = hash.find('+');
  return std::format("{:.8}{:.9}", hash, plus == std::string_view::npos ? "" : hash.substr(plus));
}

}  // namespace dcp
