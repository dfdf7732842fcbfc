// The four Unicode normal forms (UAX #15). Thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/split/byte_finder.h"

namespace dcp::unicode {

class Normalizer {
 public:
  struct Form {
    bool composed;
    bool compatible;
  };
  // "NFC", "NFD", "NFKC" or "NFKD".
  static std::optional<Form> form_named(std::string_view name);

  explicit Normalizer(Form form);

  // Returns false, and leaves `out` alone, if `text` is normal already. `text` needs kTextPadding.
  bool normalize(std::string_view text, std::string& out) const;
  // Whether the character is left as it is and shields what precedes it from what follows.
  bool is_inert(char32_t code) const { return info(code) == 0; }

 private:
  static constexpr std::uint16_t kClassBits = 0xFF;
  static constexpr std::uint16_t kMayChange = 0x100;

  std::uint16_t info(char32_t code) const { return code < info_.size() ? info_[code] : 0; }
  int combining_class(char32_t code) const { return info(code) & kClassBits; }
  void decompose(char32_t code, std::u32string& out) const;
  void reorder(std::u32string& codes) const;
  void compose(std::u32string& codes) const;

  Form form_;
  std::vector<std::uint16_t> info_;
  ByteFinder first_bytes_;  // Of the characters that are not inert.
};

}  // namespace dcp::unicode
