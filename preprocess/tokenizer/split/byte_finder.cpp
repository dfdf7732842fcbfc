#include "tokenizer/split/byte_finder.h"

#include <algorithm>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenizer/split/byte_finder.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

std::size_t find_in_ranges(std::span<const ByteFinder::Range> ranges, std::string_view text,
                           std::size_t from) {
  const hn::CappedTag<std::uint8_t, 64> tag;
  for (; from < text.size(); from += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(text.data() + from));
    auto least_excess = hn::Set(tag, 1);
    for (const ByteFinder::Range range : ranges) {
      const auto above_first = hn::Sub(bytes, hn::Set(tag, range.first));
      least_excess =
          hn::Min(least_excess, hn::SaturatedSub(above_first, hn::Set(tag, range.last - range.first)));
    }
    const std::intptr_t lane = hn::FindFirstTrue(tag, hn::Eq(least_excess, hn::Zero(tag)));
    if (lane >= 0) return std::min(from + lane, text.size());
  }
  return text.size();
}

}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(find_in_ranges);

ByteFinder::ByteFinder(const std::bitset<256>& bytes) {
  for (unsigned byte = 0; byte < bytes.size(); ++byte) {
    if (!bytes[byte]) continue;
    if (byte == 0 || !bytes[byte - 1]) ranges_.push_back({static_cast<std::uint8_t>(byte), 0});
    ranges_.back().last = byte;
  }
}

std::size_t ByteFinder::find(std::string_view text, std::size_t from) const {
  return HWY_DYNAMIC_DISPATCH(find_in_ranges)(ranges_, text, from);
}

}  // namespace dcp
#endif
