#include "dcp/file_reader.h"

#include <fmt/core.h>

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

}  // namespace

FileReader::FileReader(File file, Access access) : path_(file.path()) {
  if (auto mapped = access == Access::kMapped ? try_to_map(file) : std::nullopt) {
    mapped_ = std::move(*mapped);
  } else {
    unmapped_ = std::make_shared<const File>(std::move(file));
  }
}

void FileReader::read_unmapped(std::uint64_t offset_bytes, std::span<std::byte> out) const {
  if (!unmapped_) {
    throw Error(fmt::format("{}: cannot read {} bytes from byte {}: the file has {}", path_, out.size(),
                            offset_bytes, mapped_.bytes().size()));
  }
  unmapped_->read_at(offset_bytes, out);
}

}  // namespace dcp
