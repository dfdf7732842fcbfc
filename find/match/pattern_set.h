// Finds every occurrence of any of up to millions of byte strings. The time depends little on their number,
// and little on how much they have in common.
//
// Patterns are divided into classes by their length, and each class takes one pass over the text. A class of
// a few patterns uses a LiteralSearch for each. A larger class has three stages, and each sees fewer offsets:
//
//  1. A gram is a few consecutive bytes. The gram at every `stride`-th offset is looked up in a table, which
//     has each pattern's first `stride` grams. The entry says where patterns may start, and with which key
//     size.
//  2. A key is the start of a pattern, at one of the class's key sizes. A bit table rejects the other keys.
//  3. A binary search goes through the sorted patterns whose keys have the same hash.
//
// Thread safety: a PatternSet never changes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "match/literal_search.h"

namespace dcp::finding {

class PatternSet {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  class LengthClass;

  // Patterns are numbered by their place. Their bytes must outlive the set. No pattern may be empty.
  explicit PatternSet(std::span<const std::string_view> patterns);
  ~PatternSet();

  // Appends the matches in no particular order. If several patterns are equal, only the first is reported.
  void find(const TextRange& range, std::vector<Match>& matches) const;
  // Returns the next pattern that has the same bytes, or kNone.
  std::uint32_t next_equal(std::uint32_t pattern) const { return next_equal_[pattern]; }

 private:
  std::vector<std::uint32_t> next_equal_;
  std::vector<std::unique_ptr<const LengthClass>> classes_;
};

}  // namespace dcp::finding
