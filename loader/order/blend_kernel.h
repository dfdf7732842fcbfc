// The Blender's inner loops, in vector code chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace dcp::index {

// The most candidates that BlendState::run() keeps in registers.
inline constexpr std::size_t kMaxInRegisters = 48;

// Datasets of equal weight take turns in list order, so they count as one candidate.
struct WeightGroup {
  std::int64_t rounds = 0;  // The samples drawn so far from the dataset whose turn it is.
  std::int64_t limit = -1;
  std::uint16_t first = 0;  // These three are places in BlendState::members.
  std::uint16_t end = 0;
  std::uint16_t next = 0;
};

// The groups that may be drawn next. The entries past `size` can never be drawn, and let whole vectors be
// loaded.
struct Candidates {
  static constexpr std::size_t kPadding = 8;

  void reserve(std::size_t most) {
    weights.resize(most + kPadding);
    taken.resize(most + kPadding);
    groups.resize(most + kPadding);
  }
  void pad() {
    for (std::size_t i = size; i < size + kPadding; ++i) taken[i] = std::numeric_limits<double>::infinity();
  }

  std::size_t size = 0;
  std::vector<double> weights;
  std::vector<double> taken;  // WeightGroup::rounds, or infinity at the limit.
  std::vector<std::uint32_t> groups;
};

struct BlendState {
  // Draws from `candidates` until step `end`, or until the winner's lead would be below `floor`. Returns the
  // least lead that won.
  double run(Candidates& candidates, std::int64_t end, double floor);

  std::vector<WeightGroup> groups;
  std::vector<std::int16_t> members;
  // The smallest weight. All errors grow by at least drift * step, so a group's lead is defined as its error
  // minus that amount. Without the subtraction, nearly equal weights would all cross any floor at the same
  // time.
  double drift = 0;
  std::int64_t step = 0;
  std::int16_t* datasets = nullptr;  // Where the next draw goes.
  std::int64_t* samples = nullptr;
};

// Copies to `chosen` the entries whose error reaches `floor` by `step`, and their places to `origins`.
void select_candidates(const Candidates& candidates, std::int64_t step, double floor, Candidates& chosen,
                       std::uint32_t* origins);

}  // namespace dcp::index
