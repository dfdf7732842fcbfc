// Preloaded into a command, this plays a shared filesystem. The environment says how:
//   FAULT_MAPPINGS=N       refuses to map files after the first N
//   FAULT_NO_LINKS=1       has no hard links
//   FAULT_NO_LOCKS=1       has no locks
//   FAULT_READ_DELAY_MS=N  waits before each pread
//   FAULT_STALE_AFTER=N    makes each descriptor fail with ESTALE after N calls of pread
//   FAULT_LOG=FILE         appends a line for each call: its name, its path and any size
//   FAULT_AT=N             spoils call N, counted from 0, in the way of FAULT_KIND:
//     kill, term, stop     sends that signal; a killed write is half done
//     EIO                  fails. A sync or close then loses what it should have stored
//     ENOSPC               fails, as does every later call that needs space
//     short                reads or writes only half
//     lost_reply           fails after it has taken effect, as a call that NFS sends twice does
// Only calls on relative paths, and on paths below the working directory, count.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#define REAL_AS(Pointer, function) reinterpret_cast<Pointer>(::dlsym(RTLD_NEXT, #function))
#define REAL(function) REAL_AS(decltype(&(function)), function)

namespace {

enum class Fault { kNone, kKill, kError, kFull, kShort, kLostReply };

long setting(const char* variable, long fallback = -1) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtol(value, nullptr, 10) : fallback;
}

int fail_with(int code) {
  errno = code;
  return -1;
}

std::string link_to(int file) { return "/proc/self/fd/" + std::to_string(file); }

std::string path_of(int file) {
  std::string path(4096, '\0');
  path.resize(std::max<ssize_t>(::readlink(link_to(file).c_str(), path.data(), path.size()), 0));
  return path.starts_with('/') ? path : "/";
}

// Logs and counts a call.
Fault fault_of(const std::string& call, const std::string& path, bool needs_space = false,
               const std::string& detail = "") {
  if (path.starts_with('/') && !path.starts_with(std::filesystem::current_path().string()))
    return Fault::kNone;
  if (const char* log = std::getenv("FAULT_LOG")) {
    static const int file = REAL(open)(log, O_WRONLY | O_CREAT | O_APPEND, 0666);
    const std::string line = call + "\t" + path + "\t" + detail + "\n";
    if (::write(file, line.data(), line.size()) < 0) std::abort();
  }
  static std::atomic<long> calls;
  const long number = calls++;
  const long chosen = setting("FAULT_AT");
  if (chosen < 0 || number < chosen) return Fault::kNone;
  const char* const named = std::getenv("FAULT_KIND");
  const std::string_view kind = named != nullptr ? named : "kill";
  if (kind == "ENOSPC") return needs_space ? Fault::kFull : Fault::kNone;
  if (number != chosen) return Fault::kNone;
  if (kind == "term" || kind == "stop") std::raise(kind == "term" ? SIGTERM : SIGSTOP);
  return kind == "kill"         ? Fault::kKill
         : kind == "EIO"        ? Fault::kError
         : kind == "short"      ? Fault::kShort
         : kind == "lost_reply" ? Fault::kLostReply
                                : Fault::kNone;
}

template <typename Call>
auto apply(Fault fault, Call call) -> decltype(call()) {
  if (fault == Fault::kKill) std::raise(SIGKILL);
  if (fault == Fault::kError || fault == Fault::kFull) return fail_with(fault == Fault::kFull ? ENOSPC : EIO);
  const auto result = call();
  return fault == Fault::kLostReply && result == 0 ? fail_with(EIO) : result;
}

template <typename Call>
ssize_t transfer(Fault fault, size_t size, Call call) {
  if (fault == Fault::kKill) call(size / 2);
  return apply(fault, [&] { return call(fault == Fault::kShort ? (size + 1) / 2 : size); });
}

// For each descriptor, the size that its file had before the writes that are not stored yet.
struct Unstored {
  std::mutex mutex;
  std::map<int, off_t> starts;
};
Unstored& unstored() {
  static auto* const state = new Unstored;  // Files are closed after static objects are destroyed.
  return *state;
}

void note_write(int file) {
  struct stat status{};
  ::fstat(file, &status);
  const std::scoped_lock lock(unstored().mutex);
  unstored().starts.try_emplace(file, status.st_size);
}

off_t take_unstored(int file) {
  const std::scoped_lock lock(unstored().mutex);
  const auto node = unstored().starts.extract(file);
  return node ? node.mapped() : -1;
}

// The calls of pread on a descriptor since it was opened.
std::atomic<long>& reads_of(int file) {
  static std::array<std::atomic<long>, 1 << 16> reads;
  return reads[static_cast<std::size_t>(file) % reads.size()];
}

// Nothing really needs to reach the disk. What is lost reads as zeros.
int store(const char* call, int file, off_t start) {
  const int result = apply(fault_of(call, path_of(file), start >= 0), [] { return 0; });
  if (result == 0 || start < 0) return result;
  const int code = errno;
  const off_t size = ::lseek(file, 0, SEEK_END);
  if (REAL(ftruncate)(file, std::min(start, size)) != 0 || REAL(ftruncate)(file, size) != 0) std::abort();
  return fail_with(code);
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const bool creates = (flags & O_CREAT) != 0;
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return apply(fault_of(creates ? "create" : "open", path, creates),
               [&] { return REAL(open)(path, flags, mode); });
}

int close(int file) {
  reads_of(file) = 0;
  const off_t start = take_unstored(file);
  const int result = start >= 0 ? store("close", file, start) : 0;
  const int code = errno;
  return REAL(close)(file) != 0 ? -1 : result != 0 ? fail_with(code) : 0;
}

int stat(const char* path, struct stat* status) noexcept {
  return apply(fault_of("stat", path),
               [&] { return REAL_AS(int (*)(const char*, struct stat*), stat)(path, status); });
}

ssize_t read(int file, void* out, size_t size) {
  return transfer(fault_of("read", path_of(file)), size,
                  [&](size_t count) { return REAL(read)(file, out, count); });
}

ssize_t pread(int file, void* out, size_t size, off_t offset) {
  if (const long delay = setting("FAULT_READ_DELAY_MS"); delay > 0) ::usleep(delay * 1000);
  if (const long most = setting("FAULT_STALE_AFTER"); most >= 0 && reads_of(file)++ >= most)
    return fail_with(ESTALE);
  return transfer(fault_of("pread", path_of(file), false, std::to_string(size)), size,
                  [&](size_t count) { return REAL(pread)(file, out, count, offset); });
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  note_write(file);
  return transfer(fault_of("pwrite", path_of(file), true), size,
                  [&](size_t count) { return REAL(pwrite)(file, bytes, count, offset); });
}

ssize_t pwritev(int file, const iovec* parts, int count, off_t offset) {
  return transfer(fault_of("pwritev", path_of(file), true), parts[0].iov_len, [&](size_t size) {
    return size < parts[0].iov_len ? REAL(pwrite)(file, parts[0].iov_base, size, offset)
                                   : REAL(pwritev)(file, parts, count, offset);
  });
}

int ftruncate(int file, off_t size) noexcept {
  return apply(fault_of("ftruncate", path_of(file)), [&] { return REAL(ftruncate)(file, size); });
}

int fsync(int file) { return store("fsync", file, take_unstored(file)); }

int syncfs(int file) noexcept { return store("syncfs", file, -1); }

int rename(const char* from, const char* to) noexcept {
  return apply(fault_of("rename", to, true), [&] { return REAL(rename)(from, to); });
}

int link(const char* from, const char* to) noexcept {
  if (setting("FAULT_NO_LINKS") > 0) return fail_with(EPERM);
  return apply(fault_of("link", to, true), [&] { return REAL(link)(from, to); });
}

int mkdir(const char* path, mode_t mode) noexcept {
  return apply(fault_of("mkdir", path, true), [&] { return REAL(mkdir)(path, mode); });
}

int rmdir(const char* path) noexcept {
  return apply(fault_of("rmdir", path), [&] { return REAL(rmdir)(path); });
}

int remove(const char* path) noexcept {
  return apply(fault_of("unlink", path), [&] { return REAL(remove)(path); });
}

int unlink(const char* path) noexcept {
  return apply(fault_of("unlink", path), [&] { return REAL(unlink)(path); });
}

int unlinkat(int folder, const char* name, int flags) noexcept {
  return apply(fault_of("unlink", name), [&] { return REAL(unlinkat)(folder, name, flags); });
}

int flock(int file, int operation) noexcept {
  return setting("FAULT_NO_LOCKS") > 0 ? fail_with(ENOSYS)
                                       : REAL_AS(int (*)(int, int), flock)(file, operation);
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  static std::atomic<long> mappings;
  if (const long most = setting("FAULT_MAPPINGS"); file >= 0 && most >= 0 && mappings++ >= most) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  return REAL(mmap)(address, size, protection, flags, file, offset);
}
}
