#include "gpu/src/communicator.h"

#include <atomic>
#include <format>
#include <thread>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "gpu/src/closing.h"

namespace dcp::gpu {
namespace {

using namespace std::chrono_literals;

ncclConfig_t non_blocking() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  config.maxCTAs = 4;  // A step's tokens are a few megabytes, and each channel costs buffers.
  return config;
}

}  // namespace

Communicator::~Communicator() try {
  if (comm_ == nullptr) return;
  // What this rank has sent may still be on its way, and an abort would drop it.
  require(nccl_.CommFinalize(comm_), "closing");
  wait(comm_, Clock::now() + std::min(options_.timeout, kClosingTime), "closing");
  nccl_.CommDestroy(comm_);
} catch (const Error&) {
  return;  // It has been aborted.
}

void Communicator::connect(HostGroup& group) {
  struct Invitation {
    ncclResult_t result = ncclSuccess;
    ncclUniqueId id{};
  } mine;
  if (group.rank() == 0) mine.result = nccl_.GetUniqueId(&mine.id);
  std::vector<Invitation> all(group.size());
  group.all_gather(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
  require(all.front().result, "starting on rank 0");

  const Clock::time_point deadline = Clock::now() + options_.timeout;
  ncclConfig_t config = non_blocking();
  require(nccl_.CommInitRankConfig(&comm_, group.size(), all.front().id, group.rank(), &config),
          "connecting");
  finish_connecting(deadline);
}

void Communicator::split(ncclComm_t parent, int color, int key) {
  if (color < 0) throw UsageError("every rank needs a color of 0 or more");
  const Clock::time_point deadline = Clock::now() + options_.timeout;
  ncclConfig_t config = non_blocking();
  // A thread of NCCL's writes the handle, perhaps after the time-out, so it is then not freed.
  auto* const child = new ncclComm_t();
  const std::atomic_ref handle(*child);
  require(nccl_.CommSplit(parent, color, key, child, &config), "splitting the job's communicator");
  wait(parent, deadline, "splitting the job's communicator", [&] { return handle.load() != nullptr; });
  comm_ = *std::unique_ptr<ncclComm_t>(child);
  finish_connecting(deadline);
}

void Communicator::finish_connecting(Clock::time_point deadline) {
  wait(comm_, deadline, "connecting");
  require(nccl_.CommUserRank(comm_, &rank_), "connecting");
  require(nccl_.CommCount(comm_, &size_), "connecting");
}

void Communicator::run(cudaStream_t stream,
                       const std::function<ncclResult_t(const NcclLibrary&, ncclComm_t)>& enqueue) {
  constexpr std::string_view kDoing = "exchanging tokens";
  if (comm_ == nullptr) throw Error("dcp's NCCL communicator has been aborted");
  const Clock::time_point deadline = Clock::now() + options_.timeout;
  require(nccl_.GroupStart(), kDoing);
  const ncclResult_t enqueued = enqueue(nccl_, comm_);
  // The group is the thread's, so it is ended whatever happened: the job's own calls come next.
  const ncclResult_t ended = nccl_.GroupEnd();
  require(enqueued, kDoing);
  require(ended, kDoing);
  // Until then the kernel may not be on the stream, and an event would mark too little.
  wait(comm_, deadline, kDoing);
  const Event over = mark(stream);
  wait(comm_, deadline, kDoing, [&] { return is_done(over); });
}

void Communicator::require(ncclResult_t result, std::string_view doing) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  const std::string message = std::format("NCCL failed while {}: {}. {}", doing, nccl_.GetErrorString(result),
                                          nccl_.GetLastError(nullptr));
  abort();
  throw Error(message);
}

void Communicator::wait(ncclComm_t watched, Clock::time_point deadline, std::string_view doing,
                        const std::function<bool()>& is_over) {
  // The usual wait is shorter than a sleep would be.
  for (const Clock::time_point start = Clock::now();;
       Clock::now() - start < 2ms ? std::this_thread::yield() : std::this_thread::sleep_for(50us)) {
    // In this order, since a kernel also ends when it fails.
    const bool over = is_over();
    ncclResult_t state = ncclSuccess;
    require(nccl_.CommGetAsyncError(watched, &state), doing);
    require(state, doing);
    if (over && state == ncclSuccess) return;
    if (Clock::now() < deadline) continue;
    abort();
    throw Error(std::format("NCCL timed out after {} s while {}. A peer has died or fallen behind",
                            std::chrono::duration<double>(options_.timeout).count(), doing));
  }
}

void Communicator::abort() {
  if (comm_ == nullptr) return;
  close_in_time(options_.device,
                [&nccl = nccl_, comm = std::exchange(comm_, nullptr)] { nccl.CommAbort(comm); });
}

}  // namespace dcp::gpu
