#include "dcp/internal/checksum_draft.h"

#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <format>
#include <memory>
#include <new>
#include <vector>

#include "checksums/checksum_layout.h"
#include "dcp/error.h"
#include "dcp/internal/scan_file.h"

namespace dcp {
namespace {

namespace layout = checksum_layout;

// Appends a block to a checksum, given the block's CRC. This is zlib's crc32_combine() for one length, which
// is linear and so fits in tables. Calling zlib for each block would take as long as the CRC itself.
class BlockJoiner {
 public:
  static const BlockJoiner& of(PairFile file) {
    static const BlockJoiner idx(block_bytes_of(PairFile::kIdx));
    static const BlockJoiner bin(block_bytes_of(PairFile::kBin));
    return file == PairFile::kIdx ? idx : bin;
  }

  void append(Checksum& whole, std::uint32_t block) const {
    for (std::size_t i = 0; i < tables_.size(); ++i) block ^= tables_[i][(whole.crc32 >> (8 * i)) & 0xff];
    whole = {whole.size_bytes + block_bytes_, block};
  }

 private:
  explicit BlockJoiner(std::uint64_t block_bytes) : block_bytes_(block_bytes) {
    for (std::size_t bit = 0; bit < 32; ++bit) {
      const auto moved =
          static_cast<std::uint32_t>(crc32_combine(1UL << bit, 0, static_cast<z_off_t>(block_bytes)));
      auto& table = tables_[bit / 8];
      const std::size_t high = std::size_t{1} << (bit % 8);
      for (std::size_t low = 0; low < high; ++low) table[high + low] = table[low] ^ moved;
    }
  }

  std::uint64_t block_bytes_;
  std::array<std::array<std::uint32_t, 256>, 4> tables_ = {};
};

class RunningHash {
 public:
  RunningHash() : state_(XXH3_createState(), XXH3_freeState) {
    if (!state_) throw std::bad_alloc();
    XXH3_128bits_reset(state_.get());
  }

  template <typename T>
  void add(std::span<const T> values) {
    XXH3_128bits_update(state_.get(), values.data(), values.size_bytes());
  }
  std::string digits() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return std::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_;
};

}  // namespace

ChecksumDraft::ChecksumDraft(const std::string& directory, PairFile file)
    : file_(file),
      scratch_(File::open_for_update(directory + (file == PairFile::kIdx ? "/index-crcs" : "/token-crcs"))) {}

std::optional<std::uint32_t> ChecksumDraft::add_partial(std::uint64_t offset_bytes,
                                                        std::span<const std::byte> bytes) {
  if (bytes.empty()) return std::nullopt;
  const std::uint64_t block_bytes = block_bytes_of(file_);
  const std::scoped_lock lock(mutex_);
  const auto entry = partial_.try_emplace(offset_bytes / block_bytes).first;
  PartialBlock& block = entry->second;
  std::ranges::copy(bytes, block.bytes.begin() + offset_bytes % block_bytes);
  block.filled_bytes += bytes.size();
  if (block.filled_bytes < block_bytes) return std::nullopt;
  const std::uint32_t crc = crc32_of(std::span(block.bytes).first(block_bytes));
  partial_.erase(entry);
  return crc;
}

Checksum ChecksumDraft::add(std::uint64_t offset_bytes, std::span<const std::byte> bytes) {
  const std::uint64_t block_bytes = block_bytes_of(file_);
  const BlockJoiner& joiner = BlockJoiner::of(file_);
  const auto head =
      bytes.first(std::min(bytes.size(), (block_bytes - offset_bytes % block_bytes) % block_bytes));
  const auto tail = bytes.last((bytes.size() - head.size()) % block_bytes);
  std::vector<std::uint32_t> crcs;
  crcs.reserve(bytes.size() / block_bytes + 2);
  std::uint64_t first_block = (offset_bytes + head.size()) / block_bytes;
  if (const std::optional<std::uint32_t> crc = add_partial(offset_bytes, head)) {
    crcs.push_back(*crc);
    first_block = offset_bytes / block_bytes;
  }
  Checksum piece;
  piece.append(head);
  while (piece.size_bytes + tail.size() < bytes.size()) {
    crcs.push_back(crc32_of(bytes.subspan(piece.size_bytes, block_bytes)));
    joiner.append(piece, crcs.back());
  }
  if (const std::optional<std::uint32_t> crc = add_partial(offset_bytes + piece.size_bytes, tail))
    crcs.push_back(*crc);
  piece.append(tail);
  scratch_.write_at(first_block * sizeof(std::uint32_t), std::as_bytes(std::span(crcs)));
  return piece;
}

Checksum ChecksumDraft::add_file(const File& data, std::uint64_t size_bytes) {
  return scan_chunks(data, size_bytes, [&](std::uint64_t offset, auto bytes) { return add(offset, bytes); });
}

bool ChecksumDraft::restore(const File& data, const Checksum& kept) {
  const std::uint64_t whole_blocks = kept.size_bytes / block_bytes_of(file_);
  if (scratch_.status().size_bytes >= whole_blocks * sizeof(std::uint32_t)) {
    std::vector<std::byte> tail(kept.size_bytes % block_bytes_of(file_));
    data.read_at(kept.size_bytes - tail.size(), tail);
    add_partial(kept.size_bytes - tail.size(), tail);
    if (replay(kept.size_bytes, [](auto) {}) == kept) return true;
    partial_.clear();
  }
  return add_file(data, kept.size_bytes) == kept;
}

Checksum ChecksumDraft::replay(std::uint64_t size_bytes, const BatchVisitor& visit) const {
  constexpr std::uint64_t kBatchBlocks = 4096 * layout::kGroupBlocks;
  const BlockJoiner& joiner = BlockJoiner::of(file_);
  const std::uint64_t blocks = layout::block_count(file_, size_bytes);
  const std::uint64_t whole_blocks = size_bytes / block_bytes_of(file_);
  Checksum whole;
  std::vector<std::uint32_t> crcs;
  for (std::uint64_t first = 0; first < blocks; first += kBatchBlocks) {
    crcs.resize(std::min(kBatchBlocks, whole_blocks - first));
    scratch_.read_at(first * sizeof(std::uint32_t), std::as_writable_bytes(std::span(crcs)));
    for (const std::uint32_t crc : crcs) joiner.append(whole, crc);
    if (const auto last = partial_.find(whole_blocks); last != partial_.end() && crcs.size() < kBatchBlocks) {
      const auto tail = std::span(last->second.bytes).first(size_bytes % block_bytes_of(file_));
      crcs.push_back(crc32_of(tail));
      whole.append(tail);
    }
    visit(crcs);
  }
  return whole;
}

ChecksumHeader ChecksumDraft::write(const File& out, const ChecksumDraft& idx_draft, const Checksum& idx,
                                    const ChecksumDraft& bin_draft, const Checksum& bin) {
  const auto replay_both = [&](const BatchVisitor& visit) {
    if (idx_draft.replay(idx.size_bytes, visit) != idx || bin_draft.replay(bin.size_bytes, visit) != bin)
      throw Error(directory_of(out.path()) +
                  ": the checksums stored here are damaged. Run the command again");
  };
  RunningHash identity;
  identity.add<std::uint64_t>(std::array{idx.size_bytes, bin.size_bytes});
  replay_both([&](auto crcs) { identity.add(crcs); });
  const ChecksumHeader header{idx, bin, identity.digits()};

  out.resize(0);
  out.write_at(0, layout::encode(header));
  const std::uint32_t salt = layout::salt_of(header);
  std::uint64_t written = 0;
  std::vector<layout::Group> groups;
  replay_both([&](std::span<const std::uint32_t> crcs) {
    groups.clear();
    for (std::size_t first = 0; first < crcs.size(); first += layout::kGroupBlocks) {
      layout::Group group;
      std::ranges::transform(crcs.subspan(first, std::min(layout::kGroupBlocks, crcs.size() - first)),
                             group.blocks.begin(), [&](std::uint32_t crc) { return crc ^ salt; });
      group.own = group.expected_own(salt, written + groups.size());
      groups.push_back(group);
    }
    out.write_at(layout::group_at(written), std::as_bytes(std::span(groups)));
    written += groups.size();
  });
  return header;
}

ChecksumHeader write_checksums_of(const File& idx, const File& bin, const std::string& path) {
  ChecksumDraft idx_draft(directory_of(path), PairFile::kIdx);
  ChecksumDraft bin_draft(directory_of(path), PairFile::kBin);
  const Checksum idx_whole = idx_draft.add_file(idx, idx.status().size_bytes);
  const Checksum bin_whole = bin_draft.add_file(bin, bin.status().size_bytes);
  const File out = File::open_for_update(path);
  const ChecksumHeader header = ChecksumDraft::write(out, idx_draft, idx_whole, bin_draft, bin_whole);
  out.sync();
  return header;
}

}  // namespace dcp
