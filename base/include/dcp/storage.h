// The interface behind all of dcp's file access. File and the functions in dcp/file.h look up the Storage
// that serves a path, and call it. Use those to read and write, and this header to add a store or to wrap
// one.
//
// A store reports a failure by throwing an Error that names the path. If it cannot do an operation at all, as
// an object store cannot rename, it throws too.
//
// Thread safety: every method of a Storage, and every const method of a FileHandle, may run concurrently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "dcp/error.h"
#include "dcp/file.h"

namespace dcp {

// A failed operation, with the system's code for its cause. The message reads "PATH: cannot ACTION: CAUSE".
class StorageError : public Error {
 public:
  StorageError(const std::string& path, std::string_view action, std::error_code code);

  std::error_code code() const { return code_; }

 private:
  std::error_code code_;
};

// An open file of one store. File wraps it, and its comments describe the methods of the same names.
class FileHandle {
 public:
  virtual ~FileHandle() = default;

  virtual FileStatus status() const = 0;
  virtual std::size_t read(std::span<std::byte> out, const std::function<void()>& while_waiting) = 0;
  // Returns the number of bytes read, which is less than asked only at the end of the file.
  virtual std::size_t read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const = 0;
  virtual MappedFile map() const = 0;
  virtual void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const = 0;
  virtual void resize(std::uint64_t size_bytes) const = 0;
  virtual void sync() const = 0;
  virtual void close() = 0;

  // The rest is optional. A store that keeps these defaults is correct, and may only be slower.
  virtual int descriptor() const { return -1; }
  virtual bool is_remote() const { return false; }
  virtual void expect_sequential_reads() const {}
  virtual void start_writeback(std::uint64_t /*offset_bytes*/, std::uint64_t /*size_bytes*/) const {}
  // Prepares the file for write_direct(). Returns false if direct writes are impossible or would be slower.
  virtual bool enable_direct_writes() { return false; }
  // Writes page-aligned buffers one after another, bypassing the page cache. After false, use write_at().
  virtual bool write_direct(std::uint64_t /*offset_bytes*/,
                            std::span<const std::span<const std::byte>> /*buffers*/) const {
    return false;
  }
};

// Each mode belongs to the function of File with the same name.
enum class OpenMode { kOpen, kOpenIfExists, kOpenStream, kOpenForUpdate, kCreate };

// A place that holds files. The functions in dcp/file.h describe the methods of the same names.
class Storage {
 public:
  virtual ~Storage() = default;

  // Returns null only for kOpenIfExists, if the file does not exist.
  virtual std::unique_ptr<FileHandle> open(const std::string& path, OpenMode mode) = 0;
  virtual std::optional<FileStatus> file_status(const std::string& path) = 0;
  virtual std::optional<std::string> file_id(const std::string& path) = 0;
  virtual bool changed_since(const std::string& path, std::chrono::system_clock::time_point time) = 0;
  virtual std::string canonical_path(const std::string& path) = 0;

  // By default this writes a temporary file and renames it. A store that cannot rename overrides it.
  virtual void write_file_atomically(const std::string& path, std::uint64_t size_bytes,
                                     const ContentReader& read_content);
  virtual void rename_file(const std::string& from, const std::string& to) = 0;
  virtual void link_file(const std::string& existing, const std::string& path) = 0;
  virtual bool remove_file(const std::string& path) = 0;

  virtual bool is_directory(const std::string& path) = 0;
  // The names may come in any order.
  virtual std::vector<std::string> list_directory(const std::string& path) = 0;
  virtual void create_directories(const std::string& path) = 0;
  virtual void refresh_directory(const std::string& path) = 0;
  virtual void sync_directory(const std::string& path) = 0;
  virtual void remove_directory_if_empty(const std::string& path) = 0;
  virtual void remove_tree(const std::string& path) = 0;
};

// The store that serves a path. Throws UsageError for a URL whose scheme no store serves.
Storage& storage_for(std::string_view path);

// While a mount lives, `storage` serves every path that starts with `prefix`. The newest mount comes first.
// The store gets whole paths, so a wrapper can pass them on to the store that served them before.
//
// Destroy mounts in the reverse order of their creation, and only while no other thread is using files.
class StorageMount {
 public:
  StorageMount(std::string prefix, Storage& storage);
  StorageMount(const StorageMount&) = delete;
  StorageMount& operator=(const StorageMount&) = delete;
  ~StorageMount();

 private:
  friend Storage& storage_for(std::string_view path);

  const std::string prefix_;
  Storage& storage_;
  const StorageMount* const previous_;
};

}  // namespace dcp
