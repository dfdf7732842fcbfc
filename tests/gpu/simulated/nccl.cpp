// NCCL, with threads as ranks. A call waits for peers where the real one does: to start, to split, and to
// connect two ranks when something first passes between them. On a blocking communicator it waits inside the
// call. On a non-blocking one it returns ncclInProgress, and takes effect only after some polling.
//
// Each `rule` is a use that NCCL forbids. Breaking one ends the program, as it may with the real library.
#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "gpu/simulated/machine.h"

namespace {

using dcp::simulated::machine;
using Bytes = std::vector<std::byte>;
using Link = std::pair<int, int>;  // From and to.

struct Split {
  int color;
  int key;
  ncclComm_t* handle;
  bool is_blocking;
};

struct World {
  std::size_t size = 0;
  std::set<int> devices;  // Of the ranks that have joined.
  std::set<Link> asked_by_sender, asked_by_receiver;
  std::map<Link, std::deque<Bytes>> mail;
  std::vector<Split> splits;
};

struct Transfer {
  const std::byte* from;  // Null for a receive.
  std::byte* to;
  std::size_t bytes;
  int peer;
};

struct Kernel {
  cudaStream_t stream = nullptr;
  std::vector<Transfer> transfers;
};

}  // namespace

struct ncclComm {
  World* world;
  int rank;
  bool is_blocking;
  bool is_finalized = false;
  bool is_freed = false;
  bool is_in_call = false;
  int kernels = 0;                         // That have been launched and have not ended.
  std::function<bool()> in_progress = {};  // Says whether it is done.
};

namespace {

// Neither is ever freed, so that a late use can be seen.
auto& worlds = *new std::deque<World>;
auto& communicators = *new std::deque<ncclComm>;

// Groups nest, and only the outermost one's end launches anything.
thread_local int group_depth = 0;
thread_local std::map<ncclComm_t, Kernel> group;

void rule(bool is_kept, const char* text) {
  if (is_kept) return;
  std::fprintf(stderr, "A rule of NCCL's was broken: %s\n", text);
  std::abort();
}

void require_alive(ncclComm_t comm) {
  rule(comm != nullptr && !comm->is_freed, "a communicator is not used after it is destroyed or aborted");
  rule(!comm->is_in_call, "one thread at a time uses a communicator, even to abort it");
}

void require_ready(ncclComm_t comm) {
  require_alive(comm);
  rule(!comm->in_progress, "a call in progress is polled to its end before the next one");
}

bool is_blocking(const ncclConfig_t& config) {
  const ncclConfig_t fresh = NCCL_CONFIG_INITIALIZER;
  rule(config.magic == fresh.magic && config.size == fresh.size && config.version == fresh.version,
       "a configuration starts from NCCL_CONFIG_INITIALIZER");
  return machine.nccl_comm_blocking.value_or(config.blocking != 0);
}

ncclResult_t complete(std::unique_lock<std::recursive_mutex>& lock, ncclComm_t comm,
                      std::function<bool()> attempt) {
  if (!comm->is_blocking) {
    comm->in_progress = std::move(attempt);
    return ncclInProgress;
  }
  for (comm->is_in_call = true; !attempt(); lock.lock()) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  comm->is_in_call = false;
  return ncclSuccess;
}

bool connect(World& world, int rank, const std::vector<Transfer>& transfers) {
  std::vector<Link> links;
  for (const Transfer& transfer : transfers) {
    const bool sends = transfer.from != nullptr;
    links.push_back(sends ? Link(rank, transfer.peer) : Link(transfer.peer, rank));
    (sends ? world.asked_by_sender : world.asked_by_receiver).insert(links.back());
  }
  const Link self(rank, rank);
  rule(std::ranges::count(links, self) % 2 == 0, "a send to oneself has its receive in the same group");
  return std::ranges::all_of(links, [&](const Link& link) {
    return world.asked_by_sender.contains(link) && world.asked_by_receiver.contains(link);
  });
}

bool exchange(World& world, int rank, std::vector<Transfer>& transfers) {
  std::erase_if(transfers, [&](const Transfer& transfer) {
    if (transfer.from != nullptr) {
      world.mail[{rank, transfer.peer}].emplace_back(transfer.from, transfer.from + transfer.bytes);
      return true;
    }
    std::deque<Bytes>& box = world.mail[{transfer.peer, rank}];
    if (box.empty()) return false;
    rule(box.front().size() == transfer.bytes, "a send and its receive have one size, even if that is 0");
    std::ranges::copy(box.front(), transfer.to);
    box.pop_front();
    return true;
  });
  return transfers.empty();
}

void launch(ncclComm_t comm, const Kernel& kernel) {
  ++comm->kernels;
  machine.enqueue(kernel.stream, {[comm, transfers = kernel.transfers] mutable {
                    // An aborted kernel still touches its buffers.
                    if (!exchange(*comm->world, comm->rank, transfers) && !comm->is_freed) return false;
                    --comm->kernels;
                    return true;
                  }});
}

ncclResult_t add(ncclComm_t comm, cudaStream_t stream, const Transfer& transfer) {
  ncclGroupStart();
  {
    const std::lock_guard lock(machine.mutex);
    require_ready(comm);
    rule(!comm->is_finalized, "a finalized communicator takes no more work");
    rule(transfer.peer >= 0 && std::cmp_less(transfer.peer, comm->world->size), "a peer is one of the ranks");
    group[comm].stream = stream;
    group[comm].transfers.push_back(transfer);
  }
  return ncclGroupEnd();
}

void make_children(std::vector<Split> splits) {
  std::ranges::stable_sort(splits, {}, [](const Split& split) { return std::pair(split.color, split.key); });
  for (int last = -1; const Split& split : splits) {
    World& world = std::exchange(last, split.color) == split.color ? worlds.back() : worlds.emplace_back();
    const auto rank = static_cast<int>(world.size++);
    std::atomic_ref(*split.handle).store(&communicators.emplace_back(&world, rank, split.is_blocking));
  }
}

ncclResult_t release(ncclComm_t comm) {
  rule(group_depth == 0, "a communicator is freed outside any group");
  comm->is_freed = true;
  comm->in_progress = {};
  return ncclSuccess;
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(ncclResult_t) { return "a simulated error"; }
const char* ncclGetLastError(ncclComm_t) { return ""; }

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  const std::lock_guard lock(machine.mutex);
  require_ready(comm);
  return *count = static_cast<int>(comm->world->size), ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  const std::lock_guard lock(machine.mutex);
  require_ready(comm);
  return *rank = comm->rank, ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::lock_guard lock(machine.mutex);
  const void* const world = &worlds.emplace_back();
  std::memcpy(id->internal, static_cast<const void*>(&world), sizeof world);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  std::unique_lock lock(machine.mutex);
  World* world = nullptr;
  std::memcpy(static_cast<void*>(&world), id.internal, sizeof(void*));
  world->size = size;
  int device = 0;
  cudaGetDevice(&device);
  rule(world->devices.insert(device).second, "each rank starts with a device of its own current");
  *comm = &communicators.emplace_back(world, rank, is_blocking(*config));
  return complete(lock, *comm, [world] { return world->devices.size() == world->size; });
}

ncclResult_t ncclCommSplit(ncclComm_t parent, int color, int key, ncclComm_t* child, ncclConfig_t* config) {
  std::unique_lock lock(machine.mutex);
  require_ready(parent);
  std::vector<Split>& splits = parent->world->splits;
  splits.emplace_back(color, key, child, is_blocking(*config));
  if (splits.size() == parent->world->size) make_children(std::exchange(splits, {}));
  complete(lock, parent, [child] { return std::atomic_ref(*child).load() != nullptr; });
  return ncclSuccess;  // As the real one does, even while it is in progress.
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const std::lock_guard lock(machine.mutex);
  require_alive(comm);
  if (comm->in_progress && machine.random() % 4 == 0 && comm->in_progress()) comm->in_progress = {};
  *state = comm->in_progress ? ncclInProgress : comm->kernels > 0 ? machine.network_state : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  std::unique_lock lock(machine.mutex);
  require_ready(comm);
  rule(!std::exchange(comm->is_finalized, true), "a communicator is finalized once");
  return complete(lock, comm, [comm] { return machine.advance(), comm->kernels == 0; });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const std::lock_guard lock(machine.mutex);
  require_ready(comm);
  rule(comm->kernels == 0, "a communicator with a running kernel is aborted, since destroying it would hang");
  return release(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const std::lock_guard lock(machine.mutex);
  require_alive(comm);
  ++machine.aborted_communicators;
  return release(comm);
}

ncclResult_t ncclSend(const void* from, std::size_t bytes, ncclDataType_t, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add(comm, stream, {static_cast<const std::byte*>(from), nullptr, bytes, peer});
}

ncclResult_t ncclRecv(void* to, std::size_t bytes, ncclDataType_t, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add(comm, stream, {nullptr, static_cast<std::byte*>(to), bytes, peer});
}

ncclResult_t ncclAllGather(const void* from, void* to, std::size_t bytes, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  int size = 0;
  ncclCommCount(comm, &size);
  ncclGroupStart();
  for (int peer = 0; peer < size; ++peer) {
    ncclSend(from, bytes, type, peer, comm, stream);
    ncclRecv(static_cast<std::byte*>(to) + peer * bytes, bytes, type, peer, comm, stream);
  }
  return ncclGroupEnd();
}

ncclResult_t ncclGroupStart() { return ++group_depth, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
  rule(group_depth > 0, "a group ends on the thread that started it");
  if (--group_depth > 0) return ncclSuccess;
  std::unique_lock lock(machine.mutex);
  ncclResult_t result = ncclSuccess;
  for (const auto& [comm, kernel] : std::exchange(group, {})) {
    require_ready(comm);
    result = complete(lock, comm, [comm, kernel] {
      return connect(*comm->world, comm->rank, kernel.transfers) && (launch(comm, kernel), true);
    });
  }
  return result;
}

}  // extern "C"
