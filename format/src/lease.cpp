#include "format/src/lease.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <format>
#include <fstream>
#include <sstream>

namespace dcp {
namespace {

// The same in all the containers of one running kernel, and unlike a host name never the same on two hosts.
std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id.empty() ? unique_name() : id;
}

std::string describe_this_process(const std::string& job) {
  return std::format("1 {} {} {} {}\n", boot_id(), ::getpid(), host_name(), job);
}

// `now_ns` is by the filesystem's clock, which is the only one that all hosts share.
void throw_if_alive(const std::string& directory, const std::string& owner_path, std::int64_t now_ns) {
  File owner;
  std::istringstream description;
  try {
    owner = File::open(owner_path);
    description.str(read_file(owner_path));
  } catch (const Error&) {
    if (file_status(owner_path)) throw;
    return;  // Released meanwhile.
  }
  std::string version, boot, host, job;
  pid_t process = 0;
  description >> version >> boot >> process >> host >> job;
  const std::string message =
      std::format("{}: another job is writing here (process {} on {})", directory, process, host);
  if (boot == boot_id()) {
    const bool free = ::flock(owner.descriptor(), LOCK_SH | LOCK_NB) == 0;
    const bool alive = !free && (errno == EWOULDBLOCK || ::kill(process, 0) == 0 || errno == EPERM);
    if (alive) throw LeaseHeld(message + ". Wait for it, or choose another output", {owner_path, job, {}});
    return;
  }
  const std::int64_t renewed_ns = owner.status().modified_ns;
  const auto left = Lease::kExpiry - std::chrono::nanoseconds(now_ns - renewed_ns);
  if (left.count() > 0) {
    throw LeaseHeld(std::format("{}. If that job is dead, its lease expires in {} s", message,
                                std::chrono::ceil<std::chrono::seconds>(left).count()),
                    {owner_path, job, renewed_ns});
  }
}

void renew(const File& owner, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, Lease::kExpiry / 12, [&] { return stop.stop_requested(); })) {
    ::futimens(owner.descriptor(), nullptr);
  }
}

}  // namespace

bool HolderWatch::is_seen_alive(const LeaseHeld::Holder& holder) {
  if (!holder.renewed_ns) return true;
  const std::scoped_lock lock(mutex_);
  return first_seen_ns_.emplace(holder.path, *holder.renewed_ns).first->second != *holder.renewed_ns;
}

Lease::Lease(std::string directory, const std::string& job) : directory_(std::move(directory)) {
  const std::string claim = std::format("{}/lease.{}", directory_, name_);
  std::error_code error;
  // A holder that is leaving may remove the directory between the two steps of the first try.
  std::filesystem::create_directories(claim, error);
  if (error) create_directories(claim);
  try {
    File owner = File::create(claim + "/" + name_);
    const std::string description = describe_this_process(job);
    owner.write_at(0, std::as_bytes(std::span(description)));
    owner.close();  // Only then can the other hosts of NFS read it.
    owner_ = File::open_for_update(owner.path());
    ::flock(owner_.descriptor(), LOCK_EX | LOCK_NB);  // Where it works, it shows this host that we are alive.
    acquire(claim);
  } catch (...) {
    owner_ = {};
    std::filesystem::remove_all(claim, error);
    remove_directory_if_empty(directory_);
    throw;
  }
  renewer_ = std::jthread([this](const std::stop_token& stop) { renew(owner_, stop); });
}

// A folder can be renamed onto another only if that one is empty. Each owner's file has a name of its own, so
// removing a dead owner's never evicts a live one, and of several successors exactly one wins.
void Lease::acquire(const std::string& claim) {
  const std::string lease = directory_ + "/lease";
  while (true) {
    std::error_code error;
    std::filesystem::rename(claim, lease, error);
    if (!error) return;
    if (error != std::errc::directory_not_empty && error != std::errc::file_exists) {
      throw Error(std::format("{}: cannot take the lease: {}", lease, error.message()));
    }
    for (const std::string& name : list_directory(lease)) {
      const std::string owner_path = std::format("{}/{}", lease, name);
      throw_if_alive(directory_, owner_path, owner_.status().modified_ns);
      remove_file(owner_path);
    }
  }
}

Lease::~Lease() {
  renewer_ = {};
  owner_ = {};  // NFS keeps an open file in its folder.
  std::error_code ignored;
  std::filesystem::remove(directory_ + "/lease/" + name_, ignored);
  remove_directory_if_empty(directory_ + "/lease");
  remove_directory_if_empty(directory_);
}

void Lease::check() const {
  refresh_directory(directory_);
  refresh_directory(directory_ + "/lease");
  if (!file_status(directory_ + "/lease/" + name_)) {
    throw Error(directory_ + ": another job took this output over while this one was not responding");
  }
}

}  // namespace dcp
