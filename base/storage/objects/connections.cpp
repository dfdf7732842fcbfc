#include "storage/objects/connections.h"

#include <dlfcn.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <format>
#include <map>
#include <mutex>
#include <utility>

#include "dcp/error.h"
#include "dcp/internal/standard_streams.h"
#include "storage/objects/per_process.h"

namespace dcp::objects {
namespace {

// A request that makes no progress fails sooner than this, so only a long transfer outlasts it.
constexpr std::chrono::seconds kMaxDrainTime{30};

struct Traffic {
  std::mutex mutex;
  std::condition_variable changed;
  int requests = 0;
  int forks = 0;
  bool is_exiting = false;
};

struct Clients {
  std::mutex mutex;
  std::map<std::pair<std::string_view, std::string>, std::unique_ptr<ObjectClient>> by_scheme_and_bucket;
};

constinit thread_local int own_requests = 0;
constinit std::array<std::atomic<ObjectModule*>, kObjectStores.size()> loaded_modules{};

// Counts a request while it is in flight. An upload that reads another object makes nested requests.
class InFlight {
 public:
  InFlight() {
    std::unique_lock lock(traffic_.mutex);
    traffic_.changed.wait(lock, [&] { return traffic_.forks == 0 || own_requests > 0; });
    if (traffic_.is_exiting) throw Error("object storage cannot be used while the process exits");
    ++traffic_.requests;
    ++own_requests;
  }
  InFlight(const InFlight&) = delete;
  InFlight& operator=(const InFlight&) = delete;
  ~InFlight() {
    const std::lock_guard lock(traffic_.mutex);
    --own_requests;
    if (--traffic_.requests == 0) traffic_.changed.notify_all();
  }

 private:
  Traffic& traffic_ = per_process<Traffic>();
};

// Writing to a TLS connection that the server has closed raises SIGPIPE, which would kill a command.
class SigpipeBlock {
 public:
  SigpipeBlock() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &sigpipe_, &before_);
  }
  SigpipeBlock(const SigpipeBlock&) = delete;
  SigpipeBlock& operator=(const SigpipeBlock&) = delete;
  ~SigpipeBlock() {
    const timespec at_once{};
    if (sigismember(&before_, SIGPIPE) == 0) ::sigtimedwait(&sigpipe_, nullptr, &at_once);
    ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t before_{};
};

// A request in flight holds locks in Arrow and OpenSSL, which would stay locked in the child for ever. A
// request may itself fork, to run a program that gives credentials, and must not wait for the others then.
void before_fork() {
  auto& traffic = per_process<Traffic>();
  std::unique_lock lock(traffic.mutex);
  ++traffic.forks;
  traffic.changed.wait_for(lock, kMaxDrainTime, [&] { return traffic.requests == 0 || own_requests > 0; });
}

void after_fork_in_parent() {
  auto& traffic = per_process<Traffic>();
  const std::lock_guard lock(traffic.mutex);
  --traffic.forks;
  traffic.changed.notify_all();
}

void before_exit() {
  auto& traffic = per_process<Traffic>();
  std::unique_lock lock(traffic.mutex);
  if (std::exchange(traffic.is_exiting, true)) return;
  traffic.changed.wait_for(lock, kMaxDrainTime, [&] { return traffic.requests == 0; });
  lock.unlock();
  for (ObjectModule* const module : loaded_modules) {
    if (module != nullptr) module->shut_down();
  }
}

// Arrow takes longer to load than a small job takes to run, so it is in a module, found through the run path.
ObjectModule& load_module(const ObjectStore& store) {
  std::atomic<ObjectModule*>& loaded = loaded_modules.at(&store - kObjectStores.data());
  if (ObjectModule* const module = loaded) return *module;
  const std::string name = std::format("libdcp_{}.so", store.scheme);
  void* const library = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  void* const entry = library == nullptr ? nullptr : ::dlsym(library, "dcp_object_module_1");
  if (entry == nullptr) {
    throw Error(
        std::format("cannot load the client for {}:// ({}). Build dcp with an Apache Arrow that has it, as "
                    "scripts/demo does",
                    store.scheme, ::dlerror()));
  }
  loaded = reinterpret_cast<decltype(&dcp_object_module_1)>(entry)();
  [[maybe_unused]] static const int once = ::pthread_atfork(before_fork, after_fork_in_parent, nullptr);
  return *loaded;
}

// Returns a failure, or else sets `client`.
Reply find_client(const ObjectStore& store, const std::string& bucket, const Timeouts& timeouts,
                  ObjectClient*& client) {
  auto& clients = per_process<Clients>();
  const std::lock_guard lock(clients.mutex);
  std::unique_ptr<ObjectClient>& kept = clients.by_scheme_and_bucket[{store.scheme, bucket}];
  Reply reply;
  if (!kept) {
    reserve_standard_descriptors();
    reply = load_module(store).connect(bucket, timeouts, kept);
    std::atexit(before_exit);
  }
  client = kept.get();
  return reply;
}

}  // namespace

Reply attempt_on(const ObjectStore& store, const std::string& bucket, const Timeouts& timeouts,
                 const Attempt& attempt) {
  const InFlight in_flight;
  const SigpipeBlock sigpipe_block;
  ObjectClient* client = nullptr;
  if (Reply failure = find_client(store, bucket, timeouts, client); client == nullptr) return failure;
  Reply reply = attempt(*client);
  // At exit, whatever was registered last runs first. The SDK makes some static objects only during its first
  // requests, and before_exit() must run before their destructors do. So it is registered again, ever more
  // rarely.
  static constinit std::atomic<std::uint64_t> attempts = 0;
  if (std::has_single_bit(++attempts)) std::atexit(before_exit);
  return reply;
}

bool is_process_exiting() {
  auto& traffic = per_process<Traffic>();
  const std::lock_guard lock(traffic.mutex);
  return traffic.is_exiting;
}

}  // namespace dcp::objects
