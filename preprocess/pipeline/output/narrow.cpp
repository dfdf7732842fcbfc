#include "pipeline/output/narrow.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/output/narrow.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

bool narrow(const std::int32_t* ids, std::size_t count, std::uint16_t* out) {
  const hn::ScalableTag<std::int32_t> wide;
  const hn::Rebind<std::uint16_t, decltype(wide)> half;
  auto vector_bits = hn::Zero(wide);
  std::size_t i = 0;
  for (; i + hn::Lanes(wide) <= count; i += hn::Lanes(wide)) {
    const auto values = hn::LoadU(wide, ids + i);
    vector_bits = hn::Or(vector_bits, values);
    hn::StoreU(hn::DemoteTo(half, values), half, out + i);
  }
  std::int32_t bits = 0;
  for (; i < count; ++i) {
    bits |= ids[i];
    out[i] = static_cast<std::uint16_t>(ids[i]);
  }
  return bits >> 16 == 0 && hn::AllTrue(wide, hn::Eq(hn::ShiftRight<16>(vector_bits), hn::Zero(wide)));
}

}  // namespace
}  // namespace dcp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp {

HWY_EXPORT(narrow);

bool narrow_ids(std::span<const std::int32_t> ids, std::uint16_t* out) {
  return HWY_DYNAMIC_DISPATCH(narrow)(ids.data(), ids.size(), out);
}

}  // namespace dcp
#endif
