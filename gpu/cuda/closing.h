// Freeing CUDA and NCCL resources waits for the job's kernels or for other ranks, so it can hang if a rank
// has died. It therefore runs on a separate thread. The caller stops waiting after a time limit, so that it
// can report its error.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace dcp::gpu {

inline constexpr std::chrono::milliseconds kClosingTime = std::chrono::seconds(10);

// Waits for at most `limit`. `close` may keep running after that, so it must own everything that it uses.
void close_in_time(int ordinal, std::move_only_function<void()> close,
                   std::chrono::milliseconds limit = kClosingTime);

template <typename T>
std::shared_ptr<T> closing_in_time(int ordinal, std::unique_ptr<T> object) {
  return {object.release(), [ordinal](T* closed) { close_in_time(ordinal, [closed] { delete closed; }); }};
}

}  // namespace dcp::gpu
