#include "dcp/internal/lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <format>

#include "dcp/storage.h"
#include "storage/lease_owner.h"

namespace dcp {
namespace {

using namespace std::chrono_literals;

// It bypasses the cached attributes, in which a living holder could look silent.
std::int64_t renewal_time_ns(const File& file) {
  struct statx info{};
  if (::statx(file.descriptor(), "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &info) != 0)
    return file.status().modified_ns;
  return info.stx_mtime.tv_sec * 1'000'000'000LL + info.stx_mtime.tv_nsec;
}

// `now_ns` is by the filesystem's clock, which is the only one that all hosts share.
void throw_if_alive(const std::string& directory, File file, std::int64_t now_ns) {
  const LeaseOwner owner = LeaseOwner::read(file);
  const std::string message =
      std::format("{}: another job is writing here (process {} on {})", directory, owner.process, owner.host);
  const LeaseOwner::Liveness liveness = owner.liveness(file);
  if (liveness == LeaseOwner::Liveness::kDead) return;
  if (liveness == LeaseOwner::Liveness::kAlive)
    throw LeaseHeld(message + ". Wait for it, or choose another output", {file.path(), owner.job, {}});
  const std::int64_t renewed_ns = renewal_time_ns(file);
  const auto left = Lease::kExpiry - std::chrono::nanoseconds(now_ns - renewed_ns);
  if (left.count() > 0) {
    throw LeaseHeld(std::format("{}. If that job is dead, its lease expires in {} s", message,
                                std::chrono::ceil<std::chrono::seconds>(left).count()),
                    {file.path(), owner.job, renewed_ns});
  }
}

// A write is stamped by the server's clock. sshfs would stamp a mere touch by this host's.
void renew(const File& owner) {
  owner.write_at(0, std::as_bytes(std::span("1", 1)));
  owner.sync();
}

// NFS and FUSE give such a name to a file that was removed while it was open, until it is closed.
bool is_being_removed(const std::string& name) { return name.starts_with('.'); }

template <typename Operation>
std::error_code failure_of(const Operation& operation) try {
  operation();
  return {};
} catch (const StorageError& error) {
  return error.code();
}

// SFTP has no code for "not empty", so sshfs says "not permitted".
bool may_mean_occupied(std::error_code error) {
  return error == std::errc::directory_not_empty || error == std::errc::file_exists ||
         error == std::errc::operation_not_permitted;
}

}  // namespace

bool LeaseWatcher::is_seen_alive(const LeaseHeld::Holder& holder) {
  if (!holder.renewed_ns) return true;
  const std::scoped_lock lock(mutex_);
  return first_seen_ns_.emplace(holder.path, *holder.renewed_ns).first->second != *holder.renewed_ns;
}

Lease::Lease(std::string directory, const std::string& job) : directory_(std::move(directory)) {
  const std::string claim = std::format("{}/lease.{}", directory_, name_);
  // A holder that is leaving may remove the directory between the two steps of the first try.
  if (failure_of([&] { create_directories(claim); })) create_directories(claim);
  try {
    File owner = File::create(claim + "/" + name_);
    const std::string line = LeaseOwner::this_process(owner, job).line();
    owner.write_at(0, std::as_bytes(std::span(line)));
    owner.close();  // Only then can the other hosts of NFS read it.
    owner_ = File::open_for_update(owner.path());
    ::flock(owner_.descriptor(), LOCK_EX | LOCK_NB);  // Where it works, it shows this host that we are alive.
    start_renewing();
    acquire(claim);
  } catch (...) {
    renewer_.reset();
    owner_ = {};
    try_remove_tree(claim);
    remove_directory_if_empty(directory_);
    throw;
  }
}

void Lease::start_renewing() try {
  renewer_.emplace(kExpiry / 12, [this] { renew(owner_); });
} catch (const std::system_error& error) {
  throw Error(
      std::format("{}: cannot start the thread that renews the lease: {}. Raise the limit on threads or "
                  "memory (ulimit -u, "
                  "ulimit -v)",
                  directory_, error.code().message()));
}

// A folder can be renamed onto another only if that one is empty. Each owner's file has a name of its own, so
// removing a dead owner's never evicts a live one, and of several successors exactly one wins.
void Lease::acquire(const std::string& claim) {
  const std::string lease = directory_ + "/lease";
  const auto start = std::chrono::steady_clock::now();
  for (auto pause = 0ms;; pause = std::min(2 * pause + 1ms, 250ms)) {
    std::this_thread::sleep_for(pause);
    // This comes first, since sshfs with `workaround=rename` would move a living holder's folder away.
    evict_dead_owners(lease);
    const std::error_code error = failure_of([&] { rename_file(claim, lease); });
    if (!error) return;
    // A cached listing may hide the owner for a minute. Where there is no folder, nothing hides one.
    const auto patience = file_status(lease) ? kExpiry + 10s : 2s;
    if (!may_mean_occupied(error) ||
        (pause >= 250ms && std::chrono::steady_clock::now() - start > patience)) {
      throw Error(std::format("{}: cannot take the lease: {}. If no job is writing here, delete that folder",
                              lease, error.message()));
    }
    remove_directory_if_empty(lease);  // Some SFTP servers do not rename even onto an empty folder.
    ::utimensat(AT_FDCWD, lease.c_str(), nullptr, 0);  // A change makes sshfs drop its cached listing.
  }
}

void Lease::evict_dead_owners(const std::string& lease) const {
  for (const std::string& name : list_directory(lease)) {
    const std::string path = std::format("{}/{}", lease, name);
    std::optional<File> file = is_being_removed(name) ? std::nullopt : File::open_if_exists(path);
    if (!file) continue;  // It was released, which a cached listing may not show yet.
    throw_if_alive(directory_, std::move(*file), renewal_time_ns(owner_));
    remove_file(path);
  }
}

Lease::~Lease() {
  renewer_.reset();
  owner_ = {};  // NFS keeps an open file in its folder.
  try_remove_tree(directory_ + "/lease/" + name_);
  remove_directory_if_empty(directory_ + "/lease");
  remove_directory_if_empty(directory_);
}

void Lease::check() const {
  refresh_directory(directory_);
  refresh_directory(directory_ + "/lease");
  if (!File::open_if_exists(directory_ + "/lease/" + name_)) {
    throw Error(directory_ + ": another job took this output over while this one was not responding");
  }
}

}  // namespace dcp
