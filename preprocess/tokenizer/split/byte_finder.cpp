#include "tokenizer/split/byte_finder.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/split/byte_finder.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

ByteFinder::Block find_members(const ByteFinder::Tables& tables, std::string_view text, std::size_t from) {
  constexpr std::size_t kBlock = ByteFinder::kBlockBytes;
  alignas(16) static constexpr std::array<std::uint8_t, 16> kBits = {1, 2, 4, 8, 16, 32, 64, 128,
                                                                     1, 2, 4, 8, 16, 32, 64, 128};
  const hn::CappedTag<std::uint8_t, kBlock> tag;
  const auto* const start = reinterpret_cast<const std::uint8_t*>(text.data());
  const auto lowest = hn::Set(tag, tables.lowest);
  const auto widest = hn::Set(tag, tables.highest - tables.lowest);
  for (; from < text.size(); from += kBlock) {
    // One test skips a block that has no byte from the lowest member to the highest.
    auto nearest = hn::Set(tag, 0xFF);
    for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag))
      nearest = hn::Min(nearest, hn::Sub(hn::LoadU(tag, start + from + i), lowest));
    if (HWY_LIKELY(hn::AllFalse(tag, hn::Eq(hn::Min(nearest, widest), nearest)))) continue;
    std::uint64_t members = 0;
    for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag)) {
      const auto bytes = hn::LoadU(tag, start + from + i);
      const auto low = hn::And(bytes, hn::Set(tag, 15));
      const auto row = hn::IfThenElse(hn::TestBit(bytes, hn::Set(tag, 0x80)),
                                      hn::TableLookupBytes(hn::LoadDup128(tag, tables.others.data()), low),
                                      hn::TableLookupBytes(hn::LoadDup128(tag, tables.ascii.data()), low));
      const auto bit = hn::TableLookupBytes(hn::LoadDup128(tag, kBits.data()), hn::ShiftRight<4>(bytes));
      std::uint64_t bits = 0;
      hn::StoreMaskBits(tag, hn::TestBit(row, bit), reinterpret_cast<std::uint8_t*>(&bits));
      members |= bits << i;
    }
    if (text.size() - from < kBlock) members &= (std::uint64_t{1} << (text.size() - from)) - 1;
    if (members != 0) return {from, members};
  }
  return {text.size(), 0};
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(find_members);

ByteFinder::ByteFinder(const std::bitset<256>& bytes) {
  bool is_first = true;
  for (unsigned byte = 0; byte < bytes.size(); ++byte) {
    if (!bytes[byte]) continue;
    (byte < 0x80 ? tables_.ascii : tables_.others)[byte % 16] |= 1 << byte / 16 % 8;
    if (std::exchange(is_first, false)) tables_.lowest = byte;
    tables_.highest = byte;
  }
}

ByteFinder::Block ByteFinder::find_block(std::string_view text, std::size_t from) const {
  return HWY_DYNAMIC_DISPATCH(find_members)(tables_, text, from);
}

}  // namespace dcp
#endif
