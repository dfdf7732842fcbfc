// A set of code points, for the character classes of split patterns.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace dcp {

class CharSet {
 public:
  CharSet() = default;
  CharSet(char32_t first, char32_t last) : edges_{first, last + 1} {}
  explicit CharSet(char32_t code) : CharSet(code, code) {}
  // A general category, such as "L" or "Lu", or another set of unicode::named_sets().
  static std::optional<CharSet> named(std::string_view name);

  bool contains(char32_t code) const;
  // Returns the code points, in increasing order, at which membership in the set changes.
  const std::vector<char32_t>& edges() const { return edges_; }

  CharSet operator~() const;
  CharSet operator|(const CharSet& other) const;
  CharSet operator&(const CharSet& other) const { return ~(~*this | ~other); }

 private:
  std::vector<char32_t> edges_;
};

}  // namespace dcp
