#include "storage/lease_owner.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <fstream>
#include <sstream>

namespace dcp {
namespace {

// The same in all the containers of one running kernel, and unlike a host name never the same on two hosts.
std::string this_boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id.empty() ? unique_name() : id;
}

std::uint64_t this_pid_namespace() {
  struct stat info{};
  return ::stat("/proc/self/ns/pid", &info) == 0 ? info.st_ino : 0;
}

std::uint64_t device_of(const File& file) {
  struct stat info{};
  return ::fstat(file.descriptor(), &info) == 0 ? info.st_dev : 0;
}

struct ProcessStatus {
  char state = '?';
  std::uint64_t start_ticks = 0;
};

// Fields 3 and 22 of /proc/PID/stat. Field 2 is the name in brackets, which may hold anything.
ProcessStatus status_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream(std::format("/proc/{}/stat", process)), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  ProcessStatus status;
  fields >> status.state;
  for (int field = 4; field < 22; ++field) fields >> line;
  fields >> status.start_ticks;
  return status;
}

}  // namespace

LeaseOwner LeaseOwner::this_process(const File& file, const std::string& job) {
  return {.boot_id = this_boot_id(),
          .process = ::getpid(),
          .host = host_name(),
          .job = job,
          .device = device_of(file),
          .pid_namespace = this_pid_namespace(),
          .start_ticks = status_of(::getpid()).start_ticks};
}

LeaseOwner LeaseOwner::read(File& file) {
  std::string text(1024, '\0');
  text.resize(file.read(std::as_writable_bytes(std::span(text))));
  LeaseOwner owner;
  std::string version;
  std::istringstream(text) >> version >> owner.boot_id >> owner.process >> owner.host >> owner.job >>
      owner.device >> owner.pid_namespace >> owner.start_ticks;
  return owner;
}

std::string LeaseOwner::line() const {
  return std::format("1 {} {} {} {} {} {} {}\n", boot_id, process, host, job, device, pid_namespace,
                     start_ticks);
}

LeaseOwner::Liveness LeaseOwner::liveness(const File& file) const {
  using enum Liveness;
  if (boot_id != this_boot_id()) return kUnknown;
  const bool is_unlocked = ::flock(file.descriptor(), LOCK_SH | LOCK_NB) == 0;
  if (!is_unlocked && errno == EWOULDBLOCK) return kAlive;
  // On FUSE each mount has its own locks, so a lock taken through another mount is not seen.
  if (is_unlocked && device != 0 && device == device_of(file)) return kDead;

  if (pid_namespace != 0 && pid_namespace != this_pid_namespace()) return kUnknown;
  if (::kill(process, 0) != 0 && errno == ESRCH) return kDead;
  const ProcessStatus now = status_of(process);
  if (now.state == 'Z') return kDead;
  if (start_ticks == 0 || now.start_ticks == 0) return kUnknown;
  return now.start_ticks == start_ticks ? kAlive : kDead;
}

}  // namespace dcp
