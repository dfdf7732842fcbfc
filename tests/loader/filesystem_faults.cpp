// Preloaded into a command, this plays a shared filesystem. The environment says how:
//   FAULT_MAPPINGS=N       refuses to map files after the first N
//   FAULT_NO_LOCKS=1       has no locks
//   FAULT_KILL_AFTER=N     kills the process at its next write or rename after N
//   FAULT_FULL_AFTER=N     runs out of space after N writes
//   FAULT_READ_DELAY_MS=N  waits before each pread
//   FAULT_LOG=FILE         appends a line for each open, stat and pread
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(::dlsym(RTLD_NEXT, #function))

namespace {

bool is_past(const char* variable, std::atomic<long>& count) {
  const char* limit = std::getenv(variable);
  return limit != nullptr && count++ >= std::atol(limit);
}

int fail_with(int code) {
  errno = code;
  return -1;
}

void count_change() {
  static std::atomic<long> changes;
  if (is_past("FAULT_KILL_AFTER", changes)) std::raise(SIGKILL);
}

void record(const std::string& call, const std::string& subject) {
  static const char* const path = std::getenv("FAULT_LOG");
  if (path == nullptr) return;
  static const int file = REAL(open)(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
  const std::string line = call + " " + subject + "\n";
  if (::write(file, line.data(), line.size()) < 0) std::abort();
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  record("open", path);
  return REAL(open)(path, flags, mode);
}

int stat(const char* path, struct stat* status) noexcept {
  record("stat", path);
  return reinterpret_cast<int (*)(const char*, struct stat*)>(::dlsym(RTLD_NEXT, "stat"))(path, status);
}

ssize_t pread(int file, void* out, size_t size, off_t offset) {
  record("pread", std::to_string(size));
  if (const char* delay = std::getenv("FAULT_READ_DELAY_MS")) ::usleep(std::atoi(delay) * 1000);
  return REAL(pread)(file, out, size, offset);
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  static std::atomic<long> writes;
  count_change();
  return is_past("FAULT_FULL_AFTER", writes) ? fail_with(ENOSPC) : REAL(pwrite)(file, bytes, size, offset);
}

int rename(const char* from, const char* to) noexcept {
  count_change();
  return REAL(rename)(from, to);
}

int flock(int file, int operation) noexcept {
  if (std::getenv("FAULT_NO_LOCKS") != nullptr) return fail_with(ENOSYS);
  return reinterpret_cast<int (*)(int, int)>(::dlsym(RTLD_NEXT, "flock"))(file, operation);
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  static std::atomic<long> mappings;
  if (file >= 0 && is_past("FAULT_MAPPINGS", mappings)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  return REAL(mmap)(address, size, protection, flags, file, offset);
}
}
