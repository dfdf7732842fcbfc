#include "dcp/file_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <format>

#include "dcp/error.h"
#include "dcp/internal/bus_error.h"

namespace dcp {
namespace {

constexpr std::size_t kLongReadBytes = 16 << 10;

std::optional<MappedFile> try_to_map(const File& file) {
  try {
    return MappedFile(file);
  } catch (const Error&) {
    return std::nullopt;  // Some filesystems refuse every mapping, and some all past a quota.
  }
}

// Only a hint. `bytes` start on a page.
void advise(std::span<const std::byte> bytes, int advice) {
  ::madvise(const_cast<std::byte*>(bytes.data()), bytes.size(), advice);
}

// Has the system fetch a mapped range at once, in place of page by page.
void request(std::span<const std::byte> mapped, std::uint64_t offset_bytes, std::size_t size_bytes) {
  const std::uint64_t into_page = offset_bytes % ::sysconf(_SC_PAGESIZE);
  advise(mapped.subspan(offset_bytes - into_page, size_bytes + into_page), MADV_WILLNEED);
}

[[noreturn]] void fail_lost(const std::string& path, std::uint64_t offset_bytes) {
  throw Error(std::format(
      "{}: cannot read byte {}: the file was cut while in use, or its storage failed. Restore the file, and "
      "open it again",
      path, offset_bytes));
}

}  // namespace

struct FileReader::Source {
  std::string path;
  MappedFile mapping;
  bool is_scattered = false;
  std::atomic<bool> is_lost = false;  // The mapping has faulted, and now holds zeros.
  std::optional<File> unmapped;
};

FileReader::FileReader(File file, Access access) : source_(std::make_shared<Source>()) {
  source_->path = file.path();
  std::optional<MappedFile> mapping;
  if (!file.is_remote()) {
    if (access != Access::kPread) mapping = try_to_map(file);
  } else if (access == Access::kResident) {
    mapping = MappedFile(file);
  }
  if (mapping) {
    catch_bus_errors();
    source_->mapping = std::move(*mapping);
    mapped_ = source_->mapping.bytes();
    source_->is_scattered = access == Access::kMappedScattered;
    if (source_->is_scattered) advise(mapped_, MADV_RANDOM);
  } else {
    const File& unmapped = source_->unmapped.emplace(std::move(file));
    if (unmapped.is_remote()) remote_file_ = &unmapped;
  }
}

bool FileReader::holds_descriptor() const { return source_ && source_->unmapped && remote_file_ == nullptr; }

void FileReader::read(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (out.empty() && offset_bytes <= mapped_.size()) return;
  if (offset_bytes > mapped_.size() || out.size() > mapped_.size() - offset_bytes)
    return read_unmapped(offset_bytes, out);
  if (out.size() > kLongReadBytes && source_->is_scattered) request(mapped_, offset_bytes, out.size());
  {
    const BusErrorGuard guard(mapped_, source_->is_lost);
    std::memcpy(out.data(), mapped_.data() + offset_bytes, out.size());
  }
  if (source_->is_lost) fail_lost(source_->path, offset_bytes);
}

void FileReader::read_unmapped(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (source_ && source_->unmapped) return source_->unmapped->read_at(offset_bytes, out);
  throw Error(std::format("{}: cannot read {} bytes from byte {}: the file has {}",
                          source_ ? source_->path : "no file", out.size(), offset_bytes, mapped_.size()));
}

}  // namespace dcp
