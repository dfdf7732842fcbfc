// The ways into parallel work. Every oneTBB algorithm in dcp runs inside one of them, or in
// ThreadTeam::run().
//
// When a task throws, oneTBB cancels the algorithms nested in its sibling tasks, and those return as if they
// had finished. Work that starts here is never cancelled from outside: it finishes, or it throws.
//
// Thread safety: these functions may run concurrently, and may be nested.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <vector>

#include "dcp/internal/thread_budget.h"

namespace dcp {

// Runs `work`, and the oneTBB algorithms in it, on the caller's team. Outside a team it starts one, of
// `max_threads` or the usable cores, whichever is less.
void in_parallel(std::uint64_t max_threads, const std::function<void()>& work);
// The same, with all the usable cores.
void in_parallel(const std::function<void()>& work);

// Calls `work` with each index below `count`. After a failure it skips the higher indices that have not
// started, and throws the failure with the lowest index.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

template <typename Range, typename Work>
void parallel_for_each(Range& items, const Work& work) {
  std::vector<std::ranges::iterator_t<Range>> places;
  for (auto place = items.begin(); place != items.end(); ++place) places.push_back(place);
  parallel_for(places.size(), [&](std::size_t i) { work(*places[i]); });
}

template <typename... Work>
void parallel_invoke(const Work&... work) {
  const std::function<void()> tasks[] = {std::cref(work)...};
  parallel_for(sizeof...(work), [&](std::size_t i) { tasks[i](); });
}

}  // namespace dcp
