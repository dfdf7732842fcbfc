#include "storage/posix_storage.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <boost/interprocess/mapped_region.hpp>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <format>
#include <utility>

#include "dcp/internal/standard_streams.h"

namespace dcp {
namespace {

[[noreturn]] void fail(const std::string& path, std::string_view action, int code = errno) {
  throw StorageError(path, action, {code, std::generic_category()});
}

FileStatus to_status(const struct stat& info) {
  return {.size_bytes = static_cast<std::uint64_t>(info.st_size),
          .modified_ns = info.st_mtim.tv_sec * 1'000'000'000LL + info.st_mtim.tv_nsec,
          .inode = info.st_ino,
          .is_regular = S_ISREG(info.st_mode),
          .is_directory = S_ISDIR(info.st_mode)};
}

// Repeats `transfer(done)` after interruptions and short counts. It stops early only if that returns 0.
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

int flags_for(OpenMode mode) {
  if (mode == OpenMode::kCreate) return O_RDWR | O_CREAT | O_EXCL;
  if (mode == OpenMode::kOpenForUpdate) return O_RDWR | O_CREAT;
  return mode == OpenMode::kOpenStream ? O_RDONLY | O_NONBLOCK : O_RDONLY;
}

// This is also true after an error, which the read then reports.
bool becomes_readable(int descriptor) {
  constexpr int kWaitMs = 100;
  pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
  const int ready = ::poll(&request, 1, kWaitMs);
  return ready > 0 || (ready < 0 && errno != EINTR);
}

class PosixFile final : public FileHandle {
 public:
  PosixFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override {
    if (direct_descriptor_ >= 0) ::close(direct_descriptor_);
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int descriptor() const override { return descriptor_; }

  FileStatus status() const override {
    struct stat info{};
    if (::fstat(descriptor_, &info) != 0) fail(path_, "examine");
    return to_status(info);
  }

  std::size_t read(std::span<std::byte> out, const std::function<void()>& while_waiting) override {
    return transfer_all(path_, "read", out.size(), [&](std::size_t done) {
      while (while_waiting && !becomes_readable(descriptor_)) while_waiting();
      return ::read(descriptor_, out.data() + done, out.size() - done);
    });
  }

  std::size_t read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override {
    return transfer_all(path_, "read", out.size(), [&](std::size_t done) {
      return ::pread(descriptor_, out.data() + done, out.size() - done,
                     static_cast<off_t>(offset_bytes + done));
    });
  }

  void expect_sequential_reads() const override { ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_SEQUENTIAL); }

  MappedFile map() const override {
    namespace ipc = boost::interprocess;
    const std::uint64_t size_bytes = status().size_bytes;
    if (size_bytes == 0) return {};
    try {
      const auto region = std::make_shared<ipc::mapped_region>(*this, ipc::read_only, 0, size_bytes);
      return {region, {static_cast<const std::byte*>(region->get_address()), size_bytes}};
    } catch (const ipc::interprocess_exception& error) {
      throw Error(std::format("{}: cannot map: {}", path_, error.what()));
    }
  }

  // Boost maps the descriptor that is already open, so the file that was checked is the file that is mapped.
  boost::interprocess::mapping_handle_t get_mapping_handle() const {
    return boost::interprocess::ipcdetail::mapping_handle_from_file_handle(descriptor_);
  }

  void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const override {
    const std::size_t count = transfer_all(path_, "write", bytes.size(), [&](std::size_t done) {
      return ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                      static_cast<off_t>(offset_bytes + done));
    });
    if (count < bytes.size()) fail(path_, "write", ENOSPC);
  }

  // Only local disks gain from direct writes. A network filesystem is faster with its cache.
  bool enable_direct_writes() override {
    struct statfs info{};
    if (::fstatfs(descriptor_, &info) != 0) return false;
    if (info.f_type != EXT4_SUPER_MAGIC && info.f_type != XFS_SUPER_MAGIC &&
        info.f_type != OVERLAYFS_SUPER_MAGIC) {
      return false;
    }
    if (direct_descriptor_ < 0) direct_descriptor_ = open_descriptor(path_, O_WRONLY | O_DIRECT);
    return direct_descriptor_ >= 0;
  }

  // One call for all the buffers gives the device a deep queue.
  bool write_direct(std::uint64_t offset_bytes,
                    std::span<const std::span<const std::byte>> buffers) const override {
    std::vector<iovec> parts;
    parts.reserve(buffers.size());
    std::size_t size_bytes = 0;
    for (const std::span<const std::byte> buffer : buffers) {
      parts.push_back({const_cast<std::byte*>(buffer.data()), buffer.size()});
      size_bytes += buffer.size();
    }
    return ::pwritev(direct_descriptor_, parts.data(), static_cast<int>(parts.size()),
                     static_cast<off_t>(offset_bytes)) == static_cast<ssize_t>(size_bytes);
  }

  // This is only a hint, and sync() reports any failure.
  void start_writeback(std::uint64_t offset_bytes, std::uint64_t size_bytes) const override {
    ::sync_file_range(descriptor_, static_cast<off_t>(offset_bytes), static_cast<off_t>(size_bytes),
                      SYNC_FILE_RANGE_WRITE);
  }

  void resize(std::uint64_t size_bytes) const override {
    // Even a truncation that changes nothing makes ext4 flush the file when it is closed.
    if (status().size_bytes == size_bytes) return;
    if (TEMP_FAILURE_RETRY(::ftruncate(descriptor_, static_cast<off_t>(size_bytes))) != 0)
      fail(path_, "resize");
  }

  // EINVAL means that the filesystem cannot sync this kind of file. Some cannot sync folders.
  void sync() const override {
    if (TEMP_FAILURE_RETRY(::fsync(descriptor_)) != 0 && errno != EINVAL) fail(path_, "sync");
  }

  void close() override {
    if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail(path_, "write");
  }

 private:
  const std::string path_;
  int descriptor_;
  int direct_descriptor_ = -1;
};

class PosixStorage final : public Storage {
 public:
  std::unique_ptr<FileHandle> open(const std::string& path, OpenMode mode) override {
    const int flags = flags_for(mode);
    const int descriptor = open_descriptor(path, flags);
    if (descriptor < 0) {
      const bool is_missing = errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
      if (is_missing && mode == OpenMode::kOpenIfExists) return nullptr;
      fail(path, (flags & O_CREAT) != 0 ? "create" : "open");
    }
    // The opening of a pipe must not block, but its reads should.
    if (mode == OpenMode::kOpenStream) ::fcntl(descriptor, F_SETFL, 0);
    return std::make_unique<PosixFile>(path, descriptor);
  }

  std::optional<FileStatus> file_status(const std::string& path) override {
    struct stat info{};
    if (::stat(path.c_str(), &info) == 0) return to_status(info);
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    fail(path, "examine");
  }

  std::optional<std::string> file_id(const std::string& path) override {
    struct stat info{};
    if (::stat(path.c_str(), &info) != 0) return std::nullopt;
    return std::format("{}:{}", info.st_dev, info.st_ino);
  }

  bool changed_since(const std::string& path, std::chrono::system_clock::time_point time) override {
    struct stat info{};
    return ::stat(path.c_str(), &info) != 0 ||
           std::chrono::seconds(info.st_ctim.tv_sec) + std::chrono::nanoseconds(info.st_ctim.tv_nsec) >=
               time.time_since_epoch();
  }

  std::string canonical_path(const std::string& path) override {
    const std::string absolute = absolute_path(path);
    std::error_code error;
    const std::string canonical = std::filesystem::weakly_canonical(absolute, error);
    return error ? absolute : canonical;
  }

  void rename_file(const std::string& from, const std::string& to) override {
    if (std::rename(from.c_str(), to.c_str()) == 0) return;
    const int code = errno;
    fail(to, "be replaced by " + from, code);
  }

  void link_file(const std::string& existing, const std::string& path) override {
    if (::link(existing.c_str(), path.c_str()) != 0) fail(path, "link");
  }

  bool remove_file(const std::string& path) override {
    if (::unlink(path.c_str()) == 0) return true;
    if (errno != ENOENT) fail(path, "remove");
    return false;
  }

  bool is_directory(const std::string& path) override {
    return file_status(path).value_or(FileStatus{}).is_directory;
  }

  std::vector<std::string> list_directory(const std::string& path) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error != std::errc::no_such_file_or_directory) fail(path, "list", error.value());
    return names;
  }

  void create_directories(const std::string& path) override {
    std::error_code error;
    // SFTP has no code for "it exists", so sshfs says "not permitted" if another process made a folder first.
    for (auto tries = std::ranges::count(path, '/') + 2; tries > 0; --tries) {
      std::filesystem::create_directories(path, error);
      if (error != std::errc::operation_not_permitted) break;
    }
    if (error) fail(path, "create the folder", error.value());
  }

  // NFS asks its server whenever something is opened, and forgets the names in a folder that has changed.
  void refresh_directory(const std::string& path) override {
    if (const int descriptor = open_descriptor(path, O_RDONLY); descriptor >= 0) ::close(descriptor);
  }

  void sync_directory(const std::string& path) override { open(path, OpenMode::kOpen)->sync(); }

  void remove_directory_if_empty(const std::string& path) override { ::rmdir(path.c_str()); }

  void remove_tree(const std::string& path) override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error) fail(path, "remove", error.value());
  }
};

}  // namespace

// It is never destroyed, since other threads may still read while the process exits.
Storage& posix_storage() {
  static Storage* const storage = new PosixStorage;
  return *storage;
}

std::unique_ptr<FileHandle> open_standard_input(const std::string& name) {
  const int descriptor = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (descriptor < 0) fail(name, "open");
  return std::make_unique<PosixFile>(name, descriptor);
}

}  // namespace dcp
