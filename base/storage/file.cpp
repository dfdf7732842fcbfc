#include "dcp/file.h"

#include <algorithm>
#include <format>
#include <utility>

#include "dcp/storage.h"
#include "storage/posix_storage.h"

namespace dcp {

File::File() = default;
File::File(std::string path, std::unique_ptr<FileHandle> handle)
    : path_(std::move(path)), handle_(std::move(handle)) {}
File::File(File&& other) noexcept = default;
File& File::operator=(File&& other) noexcept = default;
File::~File() = default;

File File::open(const std::string& path) { return {path, storage_for(path).open(path, OpenMode::kOpen)}; }

File File::create(const std::string& path) { return {path, storage_for(path).open(path, OpenMode::kCreate)}; }

File File::open_for_update(const std::string& path) {
  return {path, storage_for(path).open(path, OpenMode::kOpenForUpdate)};
}

File File::open_stream(const std::string& path) {
  return {path, storage_for(path).open(path, OpenMode::kOpenStream)};
}

std::optional<File> File::open_if_exists(const std::string& path) {
  std::unique_ptr<FileHandle> handle = storage_for(path).open(path, OpenMode::kOpenIfExists);
  if (!handle) return std::nullopt;
  return File(path, std::move(handle));
}

File File::standard_input() {
  const std::string name = "standard input";
  return {name, open_standard_input(name)};
}

FileHandle& File::handle() const {
  if (!handle_) throw Error("a File was used that is not open");
  return *handle_;
}

int File::descriptor() const { return handle_ ? handle_->descriptor() : -1; }

bool File::is_remote() const { return handle().is_remote(); }

FileStatus File::status() const { return handle().status(); }

std::size_t File::read(std::span<std::byte> out, const std::function<void()>& while_waiting) {
  return handle().read(out, while_waiting);
}

void File::read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (handle().read_at(offset_bytes, out) == out.size()) return;
  throw Error(std::format("{}: the file ends before byte {}; was it cut or rewritten while in use?", path_,
                          offset_bytes + out.size()));
}

void File::expect_sequential_reads() const { handle().expect_sequential_reads(); }

void File::write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const {
  handle().write_at(offset_bytes, bytes);
}

void File::start_writeback(std::uint64_t offset_bytes, std::uint64_t size_bytes) const {
  handle().start_writeback(offset_bytes, size_bytes);
}

void File::resize(std::uint64_t size_bytes) const { handle().resize(size_bytes); }

void File::sync() const { handle().sync(); }

void File::close() { handle().close(); }

MappedFile::MappedFile(const File& file) : MappedFile(file.handle().map()) {}

std::optional<FileStatus> file_status(const std::string& path) { return storage_for(path).file_status(path); }

std::optional<std::string> file_id(const std::string& path) { return storage_for(path).file_id(path); }

bool changed_since(const std::string& path, std::chrono::system_clock::time_point time) {
  return storage_for(path).changed_since(path, time);
}

std::string canonical_path(const std::string& path) { return storage_for(path).canonical_path(path); }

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

void write_file_atomically(const std::string& path, std::string_view contents) {
  const auto read_content = [&](std::uint64_t offset_bytes, std::span<std::byte> out) {
    std::ranges::copy(std::as_bytes(std::span(contents)).subspan(offset_bytes, out.size()), out.begin());
  };
  storage_for(path).write_file_atomically(path, contents.size(), read_content);
}

void copy_file_atomically(const File& source, const std::string& path) {
  source.expect_sequential_reads();
  storage_for(path).write_file_atomically(
      path, source.status().size_bytes,
      [&](std::uint64_t offset_bytes, std::span<std::byte> out) { source.read_at(offset_bytes, out); });
}

void rename_file(const std::string& from, const std::string& to) { storage_for(to).rename_file(from, to); }

void link_file(const std::string& existing, const std::string& path) {
  storage_for(path).link_file(existing, path);
}

bool remove_file(const std::string& path) { return storage_for(path).remove_file(path); }

bool is_directory(const std::string& path) { return storage_for(path).is_directory(path); }

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names = storage_for(path).list_directory(path);
  std::ranges::sort(names);
  return names;
}

void create_directories(const std::string& path) { storage_for(path).create_directories(path); }

void refresh_directory(const std::string& path) { storage_for(path).refresh_directory(path); }

void sync_directory(const std::string& path) { storage_for(path).sync_directory(path); }

void remove_directory_if_empty(const std::string& path) { storage_for(path).remove_directory_if_empty(path); }

void remove_tree(const std::string& path) { storage_for(path).remove_tree(path); }

void try_remove_tree(const std::string& path) noexcept try {
  remove_tree(path);
} catch (const std::exception&) {
  return;
}

}  // namespace dcp
