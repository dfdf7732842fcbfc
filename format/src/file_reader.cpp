#include "dcp/file_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <format>

#include "dcp/error.h"

namespace dcp {
namespace {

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

}  // namespace

FileReader::FileReader(File file, Access access) : path_(file.path()) {
  if (auto mapped = access != Access::kPread ? try_to_map(file) : std::nullopt) {
    mapped_ = std::move(*mapped);
    scattered_ = access == Access::kMappedScattered;
    if (scattered_) advise(mapped_.bytes(), MADV_RANDOM);
  } else {
    unmapped_ = std::make_shared<const File>(std::move(file));
  }
}

void FileReader::request(std::uint64_t offset_bytes, std::size_t size_bytes) const {
  const std::uint64_t into_page = offset_bytes % ::sysconf(_SC_PAGESIZE);
  advise(mapped_.bytes().subspan(offset_bytes - into_page, size_bytes + into_page), MADV_WILLNEED);
}

void FileReader::read_unmapped(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (!unmapped_) {
    throw Error(std::format("{}: cannot read {} bytes from byte {}: the file has {}", path_, out.size(),
                            offset_bytes, mapped_.bytes().size()));
  }
  unmapped_->read_at(offset_bytes, out);
}

}  // namespace dcp
