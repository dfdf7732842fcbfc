// The seam through which dcp reaches the filesystem. Every failure is an Error that names the file.
//
// Thread safety: the const methods, which include reads and writes at an offset, may run concurrently.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dcp {

struct FileStatus {
  std::uint64_t size_bytes = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t inode = 0;
  bool is_regular = false;
  bool is_directory = false;

  bool operator==(const FileStatus&) const = default;
};

// An open descriptor. It is never 0, 1 or 2, even if a standard stream is closed.
class File {
 public:
  static File open(const std::string& path);
  // Makes a new file for reading and writing, with the permissions that the umask allows.
  static File create(const std::string& path);
  // Opens for reading and writing, and makes the file if it is missing.
  static File open_for_update(const std::string& path);
  // Opens a pipe without waiting for its writer. Read it with `while_waiting`.
  static File open_stream(const std::string& path);
  // Nothing if the file does not exist. Unlike file_status(), this asks a network filesystem's server.
  static std::optional<File> open_if_exists(const std::string& path);
  // A copy of descriptor 0.
  static File standard_input();

  File() = default;
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  FileStatus status() const;

  // Reads from the current position, so pipes work too. Returns less than asked only at the end.
  // `while_waiting` is called ten times a second while a pipe is empty, and may throw to end the wait.
  std::size_t read(std::span<std::byte> out, const std::function<void()>& while_waiting = {});
  // Fills `out`; a file that ends too early is an error.
  void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const;
  void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const;
  // Asks the system to start storing a range without waiting, so that a later sync() has less to do.
  void start_writeback(std::uint64_t offset_bytes, std::uint64_t size_bytes) const;
  void resize(std::uint64_t size_bytes) const;
  void sync() const;
  // For a file that was written and not synced. NFS may report a failed write only here.
  void close();
  // The same file for page-aligned writes that bypass the page cache. Nothing unless it is on a local disk:
  // a network filesystem is faster with its cache.
  std::optional<File> reopen_direct() const;

 private:
  File(std::string path, int flags);

  std::string path_;
  int descriptor_ = -1;
};

// A whole file mapped read-only. It holds no descriptor, and copies share the mapping.
class MappedFile {
 public:
  MappedFile() = default;
  explicit MappedFile(const File& file);

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<const void> region_;
  std::span<const std::byte> bytes_;
};

// A file that appears under its name whole or not at all. Unless it is published, it is removed.
class PendingFile {
 public:
  // The temporary file goes in `staging_directory`, or else beside `path`.
  explicit PendingFile(std::string path, const std::string& staging_directory = {});
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const File& file() const { return file_; }
  // Syncs the contents and renames. Call sync_directory() where the order of renames must survive a crash.
  void publish();
  // The same, unless the name is taken. Of several writers at once, at most one gets true.
  bool publish_if_absent();

 private:
  std::string path_;
  File file_;
  bool published_ = false;
};

// Nothing if the path does not exist. NFS may answer from a cache that is up to a minute old.
std::optional<FileStatus> file_status(const std::string& path);
// Makes this host see the names that others have added to a folder or removed from it, if it exists.
void refresh_directory(const std::string& path);
// Whether the file was written, renamed or removed at or after this time, by the filesystem's clock.
bool changed_since(const std::string& path, std::chrono::system_clock::time_point time);
std::string read_file(const std::string& path);
void write_file_atomically(const std::string& path, std::string_view contents);
void rename_file(const std::string& from, const std::string& to);
// Returns whether there was a file to remove.
bool remove_file(const std::string& path);
// Removes a folder and all that is in it, if it exists.
void remove_tree(const std::string& path);
void remove_directory_if_empty(const std::string& path);
void create_directories(const std::string& path);
// The sorted names in a folder; none if it does not exist.
std::vector<std::string> list_directory(const std::string& path);
// Without "." and "..", and with symbolic links left as they are, unless ".." leads out of one.
std::string absolute_path(const std::string& path);
// Sixteen hexadecimal digits. Random, because process ids repeat across the hosts that share a filesystem.
std::string unique_name();
std::string host_name();
void sync_directory(const std::string& path);
// The folder that holds `path`: "." for a bare name.
std::string directory_of(const std::string& path);

}  // namespace dcp
