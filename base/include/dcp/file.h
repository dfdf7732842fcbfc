// Reads and writes files. Each call goes to the store that serves its path (see dcp/storage.h). Every failure
// is an Error that names the file.
//
// Thread safety: the functions may run concurrently. So may the const methods, which include reads and writes
// at an offset.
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

class FileHandle;

struct FileStatus {
  std::uint64_t size_bytes = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t inode = 0;  // This is 0 in a store that has no inodes.
  bool is_regular = false;
  bool is_directory = false;

  bool operator==(const FileStatus&) const = default;
};

// An open file.
class File {
 public:
  // Opens a file for reading.
  static File open(const std::string& path);
  // Creates a file for reading and writing, with the permissions that the umask allows. It must not exist
  // yet.
  static File create(const std::string& path);
  // Opens a file for reading and writing, and creates it if it is missing.
  static File open_for_update(const std::string& path);
  // Opens a pipe without waiting for its writer. Pass `while_waiting` to read(), which then waits instead.
  static File open_stream(const std::string& path);
  // Returns nothing if the file does not exist. Unlike file_status(), this never trusts NFS's cache.
  static std::optional<File> open_if_exists(const std::string& path);
  // Opens a duplicate of descriptor 0.
  static File standard_input();

  File();
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& path() const { return path_; }
  FileHandle& handle() const;
  // Returns -1 if the store has no descriptors. It is never 0, 1 or 2, even if a standard stream is closed.
  int descriptor() const;
  // Whether each read is a request to a server. Such reads are slow, so it pays to make them in parallel.
  bool is_remote() const;
  FileStatus status() const;

  // Reads from the current position, so it works on pipes too. It returns less than asked only at the end.
  // While a pipe is empty it calls `while_waiting` ten times a second, which may throw to end the wait.
  std::size_t read(std::span<std::byte> out, const std::function<void()>& while_waiting = {});
  // Fills `out`. It is an Error if the file ends first.
  void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const;
  // Tells the store that the file will be read roughly from front to back, so that it can read ahead.
  void expect_sequential_reads() const;

  void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const;
  // Starts writing a range to disk without waiting for it, so that a later sync() has less to do.
  void start_writeback(std::uint64_t offset_bytes, std::uint64_t size_bytes) const;
  void resize(std::uint64_t size_bytes) const;
  // Waits until everything written would survive a crash.
  void sync() const;
  // Call this on a file that was written and not synced, because NFS may report a failed write only here.
  void close();

 private:
  File(std::string path, std::unique_ptr<FileHandle> handle);

  std::string path_;
  std::unique_ptr<FileHandle> handle_;
};

// A whole file in memory, read-only. It holds no descriptor, and its copies share the memory. A remote file
// cannot be mapped, so it is downloaded.
class MappedFile {
 public:
  MappedFile() = default;
  explicit MappedFile(const File& file);
  // For stores. `owner` keeps `bytes` valid.
  MappedFile(std::shared_ptr<const void> owner, std::span<const std::byte> bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
};

// A new file that appears under its name whole or not at all. It is written under a temporary name, and is
// removed if it is destroyed before it is published.
class PendingFile {
 public:
  // The temporary file goes in `staging_directory` if one is given, and otherwise beside `path`.
  explicit PendingFile(std::string path, const std::string& staging_directory = {});
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const File& file() const { return file_; }
  // Syncs the file and renames it. Call sync_directory() too if the order of renames must survive a crash.
  void publish();
  // Publishes the file unless its name is taken. If several writers try at once, at most one gets true.
  bool publish_if_absent();

 private:
  std::string path_;
  File file_;
  bool published_ = false;
};

// Returns nothing if the path does not exist. NFS may answer from a cache that is up to a minute old.
std::optional<FileStatus> file_status(const std::string& path);
// Returns a text that all the names of one file share, links included, or nothing if the file is not found.
std::optional<std::string> file_id(const std::string& path);
// Whether the file was written, renamed or removed at or after `time`, by the filesystem's clock.
bool changed_since(const std::string& path, std::chrono::system_clock::time_point time);
std::string read_file(const std::string& path);

// Fills `out` with the content of a new file from `offset_bytes` on. It may be asked for a range again.
using ContentReader = std::function<void(std::uint64_t offset_bytes, std::span<std::byte> out)>;

// Creates or replaces a file. Readers see the old file or the whole new one.
void write_file_atomically(const std::string& path, std::string_view contents);
// Writes a copy of `source` in the same way. The two files may be in different stores.
void copy_file_atomically(const File& source, const std::string& path);
// Renames a file or a folder within one store.
void rename_file(const std::string& from, const std::string& to);
// Makes a hard link to `existing`. It is an Error if `path` is taken.
void link_file(const std::string& existing, const std::string& path);
// Returns whether there was a file to remove.
bool remove_file(const std::string& path);

// Whether the path is a folder or a link to one. An object store's folders have no status, so ask this.
bool is_directory(const std::string& path);
// Returns the names in a folder, sorted. A folder that does not exist has none.
std::vector<std::string> list_directory(const std::string& path);
void create_directories(const std::string& path);
// Makes this host see the names that other hosts have added to a folder or removed from it.
void refresh_directory(const std::string& path);
// Waits until the names in a folder would survive a crash.
void sync_directory(const std::string& path);
void remove_directory_if_empty(const std::string& path);
// Removes a file, or a folder with all that is in it. It does nothing if the path does not exist.
void remove_tree(const std::string& path);
// Like remove_tree(), but ignores failures. It is for clearing away files that do no harm if they stay.
void try_remove_tree(const std::string& path) noexcept;

// Whether the path starts with a scheme such as "s3://".
bool is_url(std::string_view path);
// Removes "." and "..", and keeps symbolic links unless ".." leads out of one. A URL stays as it is.
std::string absolute_path(const std::string& path);
// Like absolute_path(), but also resolves the symbolic links in the part of the path that exists.
std::string canonical_path(const std::string& path);
// Returns the folder that holds `path`, which is "." for a bare name.
std::string directory_of(const std::string& path);
// Returns sixteen hexadecimal digits. They are random, because hosts that share a filesystem reuse process
// ids.
std::string unique_name();
std::string host_name();

}  // namespace dcp
