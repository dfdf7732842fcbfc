#include "tokenizer/unicode/tables.h"

#include <vector>

namespace dcp::unicode {
namespace {

namespace generated {
#include "tokenizer/unicode/tables.inc"
}

std::uint8_t traits_of_set(std::string_view name) {
  if (name == "Space") return kWhite;
  if (name == "RustWord") return kWordPart;
  if (name == "Lu" || name == "Lt") return kUpper;
  if (name == "Ll") return kLower;
  if (name.size() != 2) return 0;
  if (name[0] == 'L') return kLetter;
  if (name[0] == 'M') return kMark;
  if (name[0] == 'N') return kNumber;
  return name[0] == 'P' || name[0] == 'S' ? kSymbol : 0;
}

std::vector<std::uint8_t> make_trait_table() {
  std::vector<std::uint8_t> table(kCodeCount);
  const auto add = [&](Range range, std::uint8_t traits) {
    for (std::uint8_t& entry : std::span(table).subspan(range.first, range.last - range.first + 1))
      entry |= traits;
  };
  for (const NamedSet& set : named_sets()) {
    if (const std::uint8_t traits = traits_of_set(set.name)) {
      for (const Range range : set.ranges) add(range, traits);
    }
  }
  add({0x3040, 0x30FF}, kHanOrKana);
  add({0x4E00, 0x9FA5}, kHanOrKana);
  return table;
}

// Returns the usual table, except that exactly the members of one set have `trait`.
std::vector<std::uint8_t> trait_table_with(Trait trait, std::string_view set_name) {
  std::vector<std::uint8_t> table(trait_table(), trait_table() + kCodeCount);
  for (std::uint8_t& entry : table) entry &= ~trait;
  for_each_in_set(set_name, [&](char32_t code) { table[code] |= trait; });
  return table;
}

}  // namespace

std::span<const NamedSet> named_sets() { return generated::kNamedSets; }
std::span<const Decomposition> canonical_decompositions() { return generated::kCanonical; }
std::span<const Decomposition> compatible_decompositions() { return generated::kCompatible; }
std::span<const CombiningClass> combining_classes() { return generated::kMarks; }
std::span<const Composition> compositions() { return generated::kCompositions; }
std::span<const Decomposition> lowercase_mappings() { return generated::kLowercase; }

const std::uint8_t* trait_table() {
  // It is never destroyed, since other threads may be tokenizing while the process exits.
  static const auto& table = *new std::vector<std::uint8_t>(make_trait_table());
  return table.data();
}

const std::uint8_t* kimi_trait_table() {
  static const auto& table = *new std::vector<std::uint8_t>(trait_table_with(kHanOrKana, "Han"));
  return table.data();
}

const std::uint8_t* bert_trait_table() {
  static const auto& table = *new std::vector<std::uint8_t>(trait_table_with(kSymbol, "RustPunctuation"));
  return table.data();
}

}  // namespace dcp::unicode
