#include "nccl/communicator.h"

#include <algorithm>
#include <format>
#include <thread>
#include <utility>
#include <vector>

#include "cuda/closing.h"
#include "cuda/runtime.h"
#include "dcp/error.h"

namespace dcp::gpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// It holds its own size and version, so an older or newer library reads the fields that both know.
ncclConfig_t small_config() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.maxCTAs = 4;  // A step's tokens are a few megabytes, and each channel costs buffers.
  return config;
}

}  // namespace

Communicator::~Communicator() try {
  if (has_failed_ || comm_ == nullptr) return;
  // What this rank has sent may still be on its way, and an abort would drop it.
  call("closing", closing_time(), [this] {
    require(nccl_.CommFinalize(comm_));
    wait(comm_);
    nccl_.CommDestroy(std::exchange(comm_, nullptr));
  });
} catch (const Error&) {
  return;  // It has been aborted.
}

void Communicator::connect(HostGroup& group) {
  struct UniqueIdMessage {
    ncclResult_t result;
    ncclUniqueId id;
  };
  if (group.rank() == 0) call("starting", options_.timeout, [this] { id_result_ = nccl_.GetUniqueId(&id_); });
  const UniqueIdMessage mine{id_result_, id_};
  std::vector<UniqueIdMessage> all(group.size());
  group.all_gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
  call("starting on rank 0", options_.timeout, [this, result = all.front().result] { require(result); });

  call("connecting", options_.timeout, [this, id = all.front().id, size = group.size(), rank = group.rank()] {
    ncclConfig_t config = small_config();
    require(nccl_.CommInitRankConfig(&comm_, size, id, rank, &config));
    finish_connecting();
  });
}

void Communicator::split(ncclComm_t parent, int color, int key) {
  if (color < 0) throw UsageError("every rank needs a color of 0 or more");
  call("splitting the job's communicator", options_.timeout, [=, this] {
    ncclConfig_t config = small_config();
    // If `parent` is non-blocking, a thread of NCCL's writes the handle, perhaps after the time-out. So its
    // memory is freed only once it has been written.
    auto* const child = new ncclComm_t();
    const std::atomic_ref handle(*child);
    const auto adopt = [&] {
      comm_ = handle.load();
      if (comm_ != nullptr) delete child;
    };
    try {
      require(nccl_.CommSplit(parent, color, key, child, &config));
      wait(parent, [&] { return handle.load() != nullptr; });
    } catch (const Error&) {
      adopt();  // So that a communicator that came too late is aborted.
      throw;
    }
    adopt();
    finish_connecting();
  });
}

void Communicator::finish_connecting() {
  wait(comm_);
  require(nccl_.CommUserRank(comm_, &rank_));
  require(nccl_.CommCount(comm_, &size_));
}

void Communicator::run(cudaStream_t stream, Enqueue enqueue) {
  call("exchanging tokens", options_.timeout, [this, stream, enqueue = std::move(enqueue)] {
    require(nccl_.GroupStart());
    const ncclResult_t enqueued = enqueue(nccl_, comm_);
    // The group is ended whatever happened, since an abort inside it would wait for its end.
    const ncclResult_t ended = nccl_.GroupEnd();
    require(enqueued);
    require(ended);
    // Until then the kernel may not be on the stream, and an event would mark too little.
    wait(comm_);
    const Event over = mark(stream);
    wait(comm_, [&] { return is_done(over); });
  });
}

bool Communicator::is_stuck() const {
  return aborted_.valid() && aborted_.wait_for(0s) == std::future_status::timeout;
}

void Communicator::call(std::string_view doing, std::chrono::milliseconds limit,
                        std::move_only_function<void()> calls) {
  if (has_failed_) throw Error("dcp's NCCL communicator has been aborted");
  const std::future<void> done =
      thread_.submit(std::packaged_task([this, doing, calls = std::move(calls)] mutable {
        try {
          doing_ = doing;
          calls();
        } catch (const std::exception& error) {
          failure_ = error.what();
        }
      }));
  const bool in_time = done.wait_for(limit) == std::future_status::ready;
  if (in_time && !failure_) return;
  abort();  // After CUDA's errors too, or NCCL's kernel could hold up the device for ever.
  if (in_time && failure_) throw Error(*failure_);
  throw Error(std::format("NCCL timed out after {:g} s while {}. A peer has died or fallen behind",
                          std::chrono::duration<double>(limit).count(), doing));
}

void Communicator::abort() {
  has_failed_ = true;
  aborted_ = thread_.submit(std::packaged_task([this] {
    if (comm_ != nullptr) nccl_.CommAbort(std::exchange(comm_, nullptr));
  }));
  aborted_.wait_for(closing_time());
}

std::chrono::milliseconds Communicator::closing_time() const {
  return std::min(options_.timeout, kClosingTime);
}

void Communicator::require(ncclResult_t result) const {
  if (result == ncclSuccess || result == ncclInProgress) return;
  // NCCL keeps one warning for the whole process, so it may be about something else.
  const std::string_view warning = nccl_.GetLastError(nullptr);
  throw Error(std::format("NCCL failed while {}: {}{}{}", doing_, nccl_.GetErrorString(result),
                          warning.empty() ? "" : ". Its latest warning was: ", warning));
}

void Communicator::wait(ncclComm_t watched, const std::function<bool()>& is_over) const {
  // The usual wait is shorter than a sleep would be.
  for (const Clock::time_point start = Clock::now(); !has_failed_;
       Clock::now() - start < 2ms ? std::this_thread::yield() : std::this_thread::sleep_for(50us)) {
    // In this order, since a kernel also ends when it fails.
    const bool over = is_over();
    ncclResult_t state = ncclSuccess;
    require(nccl_.CommGetAsyncError(watched, &state));
    require(state);
    if (over && state == ncclSuccess) return;
  }
  throw Error("the caller has timed out");  // It has reported that, so this only ends the task.
}

}  // namespace dcp::gpu
