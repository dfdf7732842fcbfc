// Freeing what CUDA and NCCL hold waits for the job's kernels, or for peers, and either may hang on a dead
// rank. So it is done on a thread of its own, and the caller goes on after a while, to report its error.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace dcp::gpu {

inline constexpr std::chrono::milliseconds kClosingTime = std::chrono::seconds(10);

// Waits for at most `limit`, so `close` must own all that it uses.
void close_in_time(int ordinal, std::move_only_function<void()> close,
                   std::chrono::milliseconds limit = kClosingTime);

template <typename T>
std::shared_ptr<T> closing_in_time(int ordinal, std::unique_ptr<T> object) {
  return {object.release(), [ordinal](T* closed) { close_in_time(ordinal, [closed] { delete closed; }); }};
}

}  // namespace dcp::gpu
