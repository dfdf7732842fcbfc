#include "dcp/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "dcp/internal/heartbeat.h"
#include "dcp/internal/standard_streams.h"

namespace dcp {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kHeartbeatPeriod = 1s;
constexpr std::chrono::seconds kHeartbeatTimeout = 120s;

int open_lock_file(const std::string& path) {
  reserve_standard_descriptors();
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  // Another user's file can still be locked, except on NFS.
  return descriptor >= 0 ? descriptor : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

bool was_unlinked(int descriptor, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  if (::fstat(descriptor, &opened) == 0 && ::stat(path.c_str(), &named) == 0)
    return opened.st_ino != named.st_ino;
  return errno == ENOENT || errno == ESTALE;
}

// Tells a holder that is busy from one that is suspended or cut off, by the time of its file.
class HeartbeatMonitor {
 public:
  bool has_timed_out(int descriptor) {
    struct stat info{};
    if (::fstat(descriptor, &info) != 0) return false;
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(touched_, info.st_mtime) != info.st_mtime) seen_since_ = now;
    // The age alone would mislead a host whose clock is ahead of the filesystem's.
    return now - seen_since_ > 4 * kHeartbeatPeriod &&
           std::chrono::system_clock::now() - std::chrono::system_clock::from_time_t(touched_) >
               kHeartbeatTimeout;
  }

 private:
  std::time_t touched_ = 0;
  std::chrono::steady_clock::time_point seen_since_ = std::chrono::steady_clock::now();
};

}  // namespace

FileLock::FileLock(std::string path, Wait wait, const std::stop_token& stop) : path_(std::move(path)) {
  try_once();
  if (wait == Wait::kNo) return;
  wait_for_holder(stop);
  if (state_ != State::kHeld) return;
  try {
    heartbeat_ = std::make_unique<Heartbeat>(kHeartbeatPeriod, [this] { ::futimens(descriptor_, nullptr); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): at worst another does the same work.
  }
}

void FileLock::try_once() {
  if (descriptor_ >= 0) ::close(descriptor_);
  state_ = State::kUnavailable;
  while ((descriptor_ = open_lock_file(path_)) >= 0) {
    if (TEMP_FAILURE_RETRY(::flock(descriptor_, LOCK_EX | LOCK_NB)) != 0) {
      if (errno == EWOULDBLOCK) state_ = State::kHeldElsewhere;
      return;
    }
    // The previous holder removed the file that we opened, so a newcomer may hold its successor.
    if (!was_unlinked(descriptor_, path_)) {
      state_ = State::kHeld;
      return;
    }
    ::close(descriptor_);
  }
}

// It polls, because nothing but a signal ends a wait inside flock().
void FileLock::wait_for_holder(const std::stop_token& stop) {
  HeartbeatMonitor watch;
  for (auto pause = 1ms; state_ == State::kHeldElsewhere && sleep_unless_stopped(pause, stop);
       pause = std::min<std::chrono::milliseconds>(pause + pause / 4 + 1ms, kHeartbeatPeriod)) {
    try_once();
    if (state_ != State::kHeldElsewhere || !watch.has_timed_out(descriptor_)) continue;
    // The waiters then compete for a new file. One that may not remove the old file goes on without a lock.
    if (!was_unlinked(descriptor_, path_) && ::unlink(path_.c_str()) != 0 && errno != ENOENT) return;
  }
}

FileLock::~FileLock() {
  heartbeat_.reset();
  if (descriptor_ < 0) return;
  if (state_ != State::kHeldElsewhere && !was_unlinked(descriptor_, path_)) ::unlink(path_.c_str());
  ::flock(descriptor_, LOCK_UN);  // Closing is not enough if the process has forked.
  ::close(descriptor_);
}

}  // namespace dcp
