#include "dcp/block_checksums.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <format>
#include <utility>
#include <vector>

#include "checksums/checksum_layout.h"
#include "dcp/error.h"
#include "dcp/manifest.h"

namespace dcp {
namespace {

namespace layout = checksum_layout;
using layout::Group;
using layout::kGroupBlocks;

[[noreturn]] void fail_damaged_checksums(const std::string& path, std::string_view cause) {
  throw Error(
      std::format("{}: this checksum file is damaged or was replaced: {}. The tokens may be intact. Copy the "
                  "file again, or remake it with dcp-inspect --add-checksums",
                  path, cause));
}

void check_group(const std::string& prefix, const Group& group, std::uint32_t salt, std::uint64_t number) {
  if (group.own == group.expected_own(salt, number)) return;
  fail_damaged_checksums(checksums_path(prefix),
                         std::format("bytes {} to {} are not as written", layout::group_at(number),
                                     layout::group_at(number + 1) - 1));
}

// The place of a block's checksum among the 32-bit words of its file's groups.
std::uint64_t word_of(std::uint64_t block) { return block + block / kGroupBlocks; }

std::uint64_t block_of(PairFile file, std::uint64_t offset_bytes) {
  return offset_bytes >> std::countr_zero(block_bytes_of(file));
}

}  // namespace

std::uint32_t crc32_of(std::span<const std::byte> bytes) {
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string checksums_path(const std::string& prefix) { return sidecar_directory(prefix) + "/checksums"; }

ChecksumHeader ChecksumHeader::read(const File& file) {
  std::expected<ChecksumHeader, std::string> header = layout::decode(file);
  if (!header) fail_damaged_checksums(file.path(), header.error());
  return std::move(*header);
}

std::optional<BlockChecksums> BlockChecksums::find(const std::string& prefix, std::uint64_t idx_bytes,
                                                   std::uint64_t bin_bytes, Access access) {
  const std::string path = checksums_path(prefix);
  if (!file_status(path)) return std::nullopt;
  File file = File::open(path);
  ChecksumHeader header = ChecksumHeader::read(file);
  if (!header.describes(idx_bytes, bin_bytes)) return std::nullopt;
  return BlockChecksums(prefix, std::move(header), FileReader(std::move(file), access));
}

BlockChecksums::BlockChecksums(std::string prefix, ChecksumHeader header, FileReader file)
    : prefix_(std::move(prefix)),
      header_(std::move(header)),
      file_(std::move(file)),
      salt_(layout::salt_of(header_)),
      first_bin_group_(layout::group_count(PairFile::kIdx, header_.idx.size_bytes)) {}

void BlockChecksums::check(PairFile file, std::uint64_t offset_bytes,
                           std::span<const std::byte> blocks) const {
  constexpr std::uint64_t kBatchBlocks = 32 * kGroupBlocks;
  std::array<std::uint32_t, kBatchBlocks + kBatchBlocks / kGroupBlocks> words;  // Filled before each use.
  const std::uint64_t block_bytes = block_bytes_of(file);
  const std::uint64_t groups_at = layout::group_at(first_group_of(file));
  std::uint64_t block = block_of(file, offset_bytes);
  while (!blocks.empty()) {
    const std::uint64_t last = block + std::min(kBatchBlocks - 1, block_of(file, blocks.size() - 1));
    const std::uint64_t first_word = word_of(block);
    file_.read(groups_at + first_word * sizeof(std::uint32_t),
               std::as_writable_bytes(std::span(words).first(word_of(last) - first_word + 1)));
    for (; block <= last; ++block) {
      const std::size_t size = std::min(block_bytes, blocks.size());
      if ((crc32_of(blocks.first(size)) ^ salt_) != words[word_of(block) - first_word])
        fail_block(file, block);
      blocks = blocks.subspan(size);
    }
  }
}

void BlockChecksums::prefetch(PairFile file, std::uint64_t offset_bytes) const {
  file_.prefetch(layout::group_at(first_group_of(file) + block_of(file, offset_bytes) / kGroupBlocks));
}

void BlockChecksums::check_own_file() const {
  constexpr std::uint64_t kBatchGroups = 4096;
  const std::uint64_t count = layout::group_count(header_);
  std::vector<Group> groups;
  for (std::uint64_t first = 0; first < count; first += kBatchGroups) {
    groups.resize(std::min(kBatchGroups, count - first));
    file_.read(layout::group_at(first), std::as_writable_bytes(std::span(groups)));
    for (std::size_t i = 0; i < groups.size(); ++i) check_group(prefix_, groups[i], salt_, first + i);
  }
}

void BlockChecksums::fail_block(PairFile file, std::uint64_t block) const {
  const std::uint64_t group = first_group_of(file) + block / kGroupBlocks;
  check_group(prefix_, file_.read<Group>(layout::group_at(group)), salt_, group);
  const std::uint64_t start = block * block_bytes_of(file);
  throw Error(std::format(
      "{}: the block at byte offset {} ({} bytes) does not match its checksum, so the file is damaged or "
      "was changed. Copy or preprocess the dataset again. If you changed it on purpose, delete {} and run "
      "dcp-inspect --add-checksums {}",
      path_of(file), start, std::min(block_bytes_of(file), size_of(file) - start), sidecar_directory(prefix_),
      prefix_));
}

}  // namespace dcp
