#include "order/blend_kernel.h"

#include <algorithm>
#include <array>
#include <bit>

// Vectors of unknown size cannot form arrays; such processors use their fixed-size vectors.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "order/blend_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dcp::index::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<double, Candidates::kPadding>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr std::size_t kLanes = hn::MaxLanes(kTag);
constexpr double kInfinity = std::numeric_limits<double>::infinity();

HWY_INLINE double time_of(std::int64_t step) { return static_cast<double>(std::max<std::int64_t>(step, 1)); }

HWY_INLINE std::uint64_t bits_of(hn::Mask<Tag> mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(kTag, mask, bytes.data());
  return bytes[0];
}

// What changes at every step, apart from the BlendState so that it stays in registers.
struct Output {
  explicit Output(BlendState& state)
      : groups(state.groups.data()),
        members(state.members.data()),
        datasets(state.datasets),
        samples(state.samples) {}

  // Of equal errors, the dataset that is first in the list wins.
  HWY_INLINE bool precedes(std::uint32_t group, std::uint32_t other) const {
    return members[groups[group].next] < members[groups[other].next];
  }

  // Returns whether the group's `taken` simply grows by one.
  HWY_INLINE bool draw_from(WeightGroup& group) {
    *datasets++ = members[group.next];
    *samples++ = group.rounds;
    if (++group.next != group.end) return false;
    group.next = group.first;
    return ++group.rounds != group.limit;
  }

  HWY_INLINE void save(BlendState& state) const {
    state.step += samples - state.samples;
    state.datasets = datasets;
    state.samples = samples;
  }

  WeightGroup* groups;
  const std::int16_t* members;
  std::int16_t* datasets;
  std::int64_t* samples;
};

HWY_INLINE Vector errors_at(const Candidates& candidates, std::size_t first, Vector time) {
  return hn::Sub(hn::Mul(hn::LoadU(kTag, &candidates.weights[first]), time),
                 hn::LoadU(kTag, &candidates.taken[first]));
}

// For any number of candidates.
double draw_in_memory(BlendState& state, Candidates& candidates, std::int64_t end, double floor) {
  Output out(state);
  double least = kInfinity;
  for (std::int64_t step = state.step; step < end && candidates.size > 0; ++step) {
    const Vector time = hn::Set(kTag, time_of(step));
    Vector top = hn::Set(kTag, -kInfinity);
    for (std::size_t i = 0; i < candidates.size; i += kLanes)
      top = hn::Max(top, errors_at(candidates, i, time));
    top = hn::MaxOfLanes(kTag, top);
    const double lead = hn::GetLane(top) - state.drift * time_of(step);
    if (lead < floor) break;
    least = std::min(least, lead);

    std::size_t winner = candidates.size;
    for (std::size_t i = 0; i < candidates.size; i += kLanes) {
      for (std::uint64_t tied = bits_of(hn::Eq(errors_at(candidates, i, time), top)); tied != 0;
           tied &= tied - 1) {
        const std::size_t rival = i + std::countr_zero(tied);
        if (winner == candidates.size || out.precedes(candidates.groups[rival], candidates.groups[winner]))
          winner = rival;
      }
    }
    WeightGroup& group = out.groups[candidates.groups[winner]];
    out.draw_from(group);
    candidates.taken[winner] = group.rounds == group.limit ? kInfinity : static_cast<double>(group.rounds);
  }
  out.save(state);
  return least;
}

template <std::size_t kFirst, std::size_t kCount, std::size_t kVectors>
HWY_INLINE Vector max_of(const std::array<Vector, kVectors>& vectors) {
  if constexpr (kCount == 1) {
    return vectors[kFirst];
  } else {
    return hn::Max(max_of<kFirst, kCount / 2>(vectors),
                   max_of<kFirst + kCount / 2, kCount - kCount / 2>(vectors));
  }
}

// Every step waits for this. Three turns side by side take less time than two halvings in a row.
template <class D>
HWY_INLINE hn::Vec<D> max_of_lanes(D tag, hn::Vec<D> vector) {
  if constexpr (hn::MaxLanes(D()) == 8) {
    static constexpr std::array<std::int64_t, 12> kTurns = {2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5};
    const auto by_2 = hn::TableLookupLanes(vector, hn::SetTableIndices(tag, &kTurns[0]));
    const auto by_4 = hn::TableLookupLanes(vector, hn::SetTableIndices(tag, &kTurns[2]));
    const auto by_6 = hn::TableLookupLanes(vector, hn::SetTableIndices(tag, &kTurns[4]));
    const auto pairs = hn::Max(hn::Max(vector, by_2), hn::Max(by_4, by_6));
    return hn::Max(pairs, hn::Reverse2(tag, pairs));
  } else {
    return hn::MaxOfLanes(tag, vector);
  }
}

template <std::size_t kCandidates>
double draw_in_registers(BlendState& state, Candidates& candidates, std::int64_t end, double floor) {
  constexpr std::size_t kVectors = kCandidates / kLanes;
  std::array<Vector, kVectors> weights;
  std::array<Vector, kVectors> taken;
  for (std::size_t v = 0; v < kVectors; ++v) {
    weights[v] = hn::LoadU(kTag, &candidates.weights[v * kLanes]);
    taken[v] = hn::LoadU(kTag, &candidates.taken[v * kLanes]);
  }
  const std::uint32_t* const groups = candidates.groups.data();
  const double drift = state.drift;
  const Vector one = hn::Set(kTag, 1.0);
  Output out(state);
  double least = kInfinity;
  for (std::int64_t step = state.step; step < end; ++step) {
    const Vector time = hn::Set(kTag, time_of(step));
    std::array<Vector, kVectors> errors;
    for (std::size_t v = 0; v < kVectors; ++v) errors[v] = hn::Sub(hn::Mul(weights[v], time), taken[v]);
    const Vector top = max_of_lanes(kTag, max_of<0, kVectors>(errors));
    const double lead = hn::GetLane(top) - drift * time_of(step);
    if (HWY_UNLIKELY(lead < floor)) break;
    least = std::min(least, lead);

    std::array<hn::Mask<Tag>, kVectors> wins;
    std::uint64_t tied = 0;
    for (std::size_t v = 0; v < kVectors; ++v) {
      wins[v] = hn::Eq(errors[v], top);
      tied |= bits_of(wins[v]) << (v * kLanes);
    }
    int winner = std::countr_zero(tied);
    tied &= tied - 1;
    if (HWY_UNLIKELY(tied != 0)) {
      for (; tied != 0; tied &= tied - 1) {
        const int rival = std::countr_zero(tied);
        if (out.precedes(groups[rival], groups[winner])) winner = rival;
      }
      for (std::size_t v = 0; v < kVectors; ++v) {
        wins[v] = hn::Eq(hn::Iota(kTag, static_cast<double>(v * kLanes)), hn::Set(kTag, winner));
      }
    }
    // The usual branch does not wait for the winner's number, so the next step need not either.
    if (WeightGroup& group = out.groups[groups[winner]]; HWY_LIKELY(out.draw_from(group))) {
      for (std::size_t v = 0; v < kVectors; ++v)
        taken[v] = hn::IfThenElse(wins[v], hn::Add(taken[v], one), taken[v]);
    } else if (group.rounds == group.limit) {
      for (std::size_t v = 0; v < kVectors; ++v)
        taken[v] = hn::IfThenElse(wins[v], hn::Set(kTag, kInfinity), taken[v]);
    }
  }
  for (std::size_t v = 0; v < kVectors; ++v) hn::StoreU(taken[v], kTag, &candidates.taken[v * kLanes]);
  out.save(state);
  return least;
}

double run_draws(BlendState& state, Candidates& candidates, std::int64_t end, double floor) {
  static_assert(kMaxInRegisters == 6 * Candidates::kPadding);
  // clang-format off
  switch ((candidates.size + Candidates::kPadding - 1) / Candidates::kPadding) {
    case 1: return draw_in_registers<8>(state, candidates, end, floor);
    case 2: return draw_in_registers<16>(state, candidates, end, floor);
    case 3: return draw_in_registers<24>(state, candidates, end, floor);
    case 4: return draw_in_registers<32>(state, candidates, end, floor);
    case 5: return draw_in_registers<40>(state, candidates, end, floor);
    case 6: return draw_in_registers<48>(state, candidates, end, floor);
    default: return draw_in_memory(state, candidates, end, floor);
  }
  // clang-format on
}

void filter_candidates(const Candidates& candidates, std::int64_t step, double floor, Candidates& chosen,
                       std::uint32_t* origins) {
  const double* const weights = candidates.weights.data();
  const double* const taken = candidates.taken.data();
  const Vector time = hn::Set(kTag, time_of(step));
  const Vector least = hn::Set(kTag, floor);
  std::size_t count = 0;
  for (std::size_t block = 0; block < candidates.size; block += 64) {
    const std::size_t size = std::min<std::size_t>(64, candidates.size - block);
    std::uint64_t passed = 0;
    for (std::size_t i = 0; i < size; i += kLanes) {
      passed |= bits_of(hn::Ge(errors_at(candidates, block + i, time), least)) << i;
    }
    for (; passed != 0; passed &= passed - 1) {
      origins[count++] = static_cast<std::uint32_t>(block + std::countr_zero(passed));
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    chosen.weights[i] = weights[origins[i]];
    chosen.taken[i] = taken[origins[i]];
    chosen.groups[i] = candidates.groups[origins[i]];
  }
  chosen.size = count;
  chosen.pad();
}

}  // namespace dcp::index::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dcp::index {

HWY_EXPORT(run_draws);
HWY_EXPORT(filter_candidates);

double BlendState::run(Candidates& candidates, std::int64_t end, double floor) {
  return HWY_DYNAMIC_DISPATCH(run_draws)(*this, candidates, end, floor);
}

void select_candidates(const Candidates& candidates, std::int64_t step, double floor, Candidates& chosen,
                       std::uint32_t* origins) {
  HWY_DYNAMIC_DISPATCH(filter_candidates)(candidates, step, floor, chosen, origins);
}

}  // namespace dcp::index
#endif
