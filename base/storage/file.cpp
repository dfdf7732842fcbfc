#include "dcp/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <format>
#include <system_error>
#include <utility>

#include "dcp/error.h"
#include "dcp/internal/standard_streams.h"

namespace dcp {
namespace {

[[noreturn]] void fail(const std::string& path, std::string_view action, int code = errno) {
  const char* const remedy =
      code == ENOSPC || code == EDQUOT ? ". Free some space and run the command again" : "";
  throw Error(
      std::format("{}: cannot {}: {}{}", path, action, std::generic_category().message(code), remedy));
}

FileStatus to_status(const struct stat& info) {
  return {.size_bytes = static_cast<std::uint64_t>(info.st_size),
          .modified_ns = info.st_mtim.tv_sec * 1'000'000'000LL + info.st_mtim.tv_nsec,
          .inode = info.st_ino,
          .is_regular = S_ISREG(info.st_mode),
          .is_directory = S_ISDIR(info.st_mode)};
}

// Repeats `transfer(done)` over interruptions and short counts. Stops early only where it returns 0.
template <typename Transfer>
std::size_t transfer_all(const std::string& path, std::string_view action, std::size_t size,
                         Transfer transfer) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = transfer(done);
    if (count == 0) break;
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (errno != EINTR) {
      fail(path, action);
    }
  }
  return done;
}

int open_descriptor(const std::string& path, int flags) {
  reserve_standard_descriptors();
  return static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, 0666)));
}

// Also true after an error, which the read then reports.
bool becomes_readable(int descriptor) {
  constexpr int kWaitMs = 100;
  pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
  const int ready = ::poll(&request, 1, kWaitMs);
  return ready > 0 || (ready < 0 && errno != EINTR);
}

}  // namespace

File::File(std::string path, int flags) : path_(std::move(path)), descriptor_(open_descriptor(path_, flags)) {
  if (descriptor_ < 0) fail(path_, (flags & O_CREAT) != 0 ? "create" : "open");
}

File File::open(const std::string& path) { return {path, O_RDONLY}; }

File File::create(const std::string& path) { return {path, O_RDWR | O_CREAT | O_EXCL}; }

File File::open_for_update(const std::string& path) { return {path, O_RDWR | O_CREAT}; }

File File::open_stream(const std::string& path) {
  File file(path, O_RDONLY | O_NONBLOCK);
  ::fcntl(file.descriptor_, F_SETFL, 0);  // Only the opening is not to block.
  return file;
}

std::optional<File> File::open_if_exists(const std::string& path) {
  File file;
  file.path_ = path;
  file.descriptor_ = open_descriptor(path, O_RDONLY);
  if (file.descriptor_ >= 0) return file;
  if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE) fail(path, "open");
  return std::nullopt;
}

File File::standard_input() {
  File file;
  file.path_ = "standard input";
  file.descriptor_ = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (file.descriptor_ < 0) fail(file.path_, "open");
  return file;
}

std::optional<File> File::reopen_direct() const {
  struct statfs info{};
  if (::fstatfs(descriptor_, &info) != 0) return std::nullopt;
  if (info.f_type != EXT4_SUPER_MAGIC && info.f_type != XFS_SUPER_MAGIC &&
      info.f_type != OVERLAYFS_SUPER_MAGIC) {
    return std::nullopt;
  }
  File direct;
  direct.path_ = path_;
  direct.descriptor_ = open_descriptor(path_, O_WRONLY | O_DIRECT);
  if (direct.descriptor_ < 0) return std::nullopt;
  return direct;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

FileStatus File::status() const {
  struct stat info{};
  if (::fstat(descriptor_, &info) != 0) fail(path_, "examine");
  return to_status(info);
}

std::size_t File::read(std::span<std::byte> out, const std::function<void()>& while_waiting) {
  return transfer_all(path_, "read", out.size(), [&](std::size_t done) {
    while (while_waiting && !becomes_readable(descriptor_)) while_waiting();
    return ::read(descriptor_, out.data() + done, out.size() - done);
  });
}

void File::read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  const std::size_t count = transfer_all(path_, "read", out.size(), [&](std::size_t done) {
    return ::pread(descriptor_, out.data() + done, out.size() - done,
                   static_cast<off_t>(offset_bytes + done));
  });
  if (count < out.size()) {
    throw Error(std::format("{}: the file ends before byte {}; was it cut or rewritten while in use?", path_,
                            offset_bytes + out.size()));
  }
}

void File::write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const {
  const std::size_t count = transfer_all(path_, "write", bytes.size(), [&](std::size_t done) {
    return ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                    static_cast<off_t>(offset_bytes + done));
  });
  if (count < bytes.size()) fail(path_, "write", ENOSPC);
}

void File::start_writeback(std::uint64_t offset_bytes, std::uint64_t size_bytes) const {
  // Only a hint: sync() reports any failure.
  ::sync_file_range(descriptor_, static_cast<off_t>(offset_bytes), static_cast<off_t>(size_bytes),
                    SYNC_FILE_RANGE_WRITE);
}

void File::resize(std::uint64_t size_bytes) const {
  if (status().size_bytes == size_bytes)
    return;  // Even an idle truncation makes ext4 flush the file on close.
  if (TEMP_FAILURE_RETRY(::ftruncate(descriptor_, static_cast<off_t>(size_bytes))) != 0)
    fail(path_, "resize");
}

void File::sync() const {
  // EINVAL: this filesystem has no way to sync this kind of file, as some have none for folders.
  if (TEMP_FAILURE_RETRY(::fsync(descriptor_)) != 0 && errno != EINVAL) fail(path_, "sync");
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail(path_, "write");
}

std::optional<FileStatus> file_status(const std::string& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) == 0) return to_status(info);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  fail(path, "examine");
}

// NFS asks its server whenever something is opened, and drops the names of a folder that it finds changed.
void refresh_directory(const std::string& path) {
  if (const int descriptor = open_descriptor(path, O_RDONLY); descriptor >= 0) ::close(descriptor);
}

bool changed_since(const std::string& path, std::chrono::system_clock::time_point time) {
  struct stat info{};
  return ::stat(path.c_str(), &info) != 0 ||
         std::chrono::seconds(info.st_ctim.tv_sec) + std::chrono::nanoseconds(info.st_ctim.tv_nsec) >=
             time.time_since_epoch();
}

std::string read_file(const std::string& path) {
  File file = File::open(path);
  // A pipe reports no size. The spare byte shows the end of a regular file without growing the string.
  std::string contents(file.status().size_bytes + 1, '\0');
  std::size_t size = 0;
  while ((size += file.read(std::as_writable_bytes(std::span(contents)).subspan(size))) == contents.size()) {
    contents.resize(2 * size);
  }
  contents.resize(size);
  return contents;
}

void rename_file(const std::string& from, const std::string& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail(to, "be replaced by " + from);
}

bool remove_file(const std::string& path) {
  if (::unlink(path.c_str()) == 0) return true;
  if (errno != ENOENT) fail(path, "remove");
  return false;
}

void remove_tree(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) fail(path, "remove", error.value());
}

void remove_directory_if_empty(const std::string& path) { ::rmdir(path.c_str()); }

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) fail(path, "list", error.value());
  std::ranges::sort(names);
  return names;
}

std::string absolute_path(const std::string& path) {
  std::filesystem::path result;
  for (const std::filesystem::path& name : std::filesystem::absolute(path)) {
    std::error_code error;
    if (name == ".." && std::filesystem::is_symlink(result, error)) {
      result = std::filesystem::weakly_canonical(result, error);
      if (error) fail(path, "examine", error.value());
    }
    if (name != ".") result = name == ".." ? result.parent_path() : result / name;
  }
  return result;
}

void create_directories(const std::string& path) {
  std::error_code error;
  // SFTP has no code for "it exists", so sshfs says "not permitted" where another process made a folder
  // first.
  for (auto tries = std::ranges::count(path, '/') + 2; tries > 0; --tries) {
    std::filesystem::create_directories(path, error);
    if (error != std::errc::operation_not_permitted) break;
  }
  if (error) fail(path, "create the folder", error.value());
}

void sync_directory(const std::string& path) { File::open(path).sync(); }

std::string directory_of(const std::string& path) {
  const std::string parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

}  // namespace dcp
