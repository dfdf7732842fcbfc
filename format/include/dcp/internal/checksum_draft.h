// The block checksums of one file that is being written or read, in pieces of any size and in any order. They
// wait in a scratch file until the whole pair is known. One pass over the bytes gives the pieces' own
// checksums too.
//
// Thread safety: add() may run on many threads at once. No other calls may overlap.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "dcp/block_checksums.h"

namespace dcp {

class ChecksumDraft {
 public:
  // The scratch file goes in `directory`. It is never synced, since restore() checks it.
  ChecksumDraft(const std::string& directory, PairFile file);

  // Each byte is added once. Returns the checksum of `bytes`.
  Checksum add(std::uint64_t offset_bytes, std::span<const std::byte> bytes);
  // Adds the first `size_bytes` of a file, on all cores.
  Checksum add_file(const File& data, std::uint64_t size_bytes);
  // Continues after the bytes at the start of `data` that have the checksum `kept`. It reads them only if the
  // scratch file does not add up to `kept`, and returns false if they do not either.
  bool restore(const File& data, const Checksum& kept);

  // Fills `out` with the checksum file of a pair, and does not sync it. `idx` and `bin` are all that was
  // added to each draft.
  static ChecksumHeader write(const File& out, const ChecksumDraft& idx_draft, const Checksum& idx,
                              const ChecksumDraft& bin_draft, const Checksum& bin);

 private:
  struct PartialBlock {
    std::array<std::byte, block_bytes_of(PairFile::kBin)> bytes = {};
    std::size_t filled_bytes = 0;
  };
  using BatchVisitor = std::function<void(std::span<const std::uint32_t>)>;

  // Returns the block's checksum if these bytes complete it.
  std::optional<std::uint32_t> add_partial(std::uint64_t offset_bytes, std::span<const std::byte> bytes);
  // Shows the checksums of the blocks in the first `size_bytes`, a whole number of groups at a time, and
  // returns what they add up to.
  Checksum replay(std::uint64_t size_bytes, const BatchVisitor& visit) const;

  const PairFile file_;
  const File scratch_;  // The CRC-32 of each whole block.
  std::mutex mutex_;
  std::map<std::uint64_t, PartialBlock> partial_;  // The blocks at the edges of pieces, by number.
};

// Makes the checksum file `path` for a pair that is complete, and syncs it. Scratch files go beside it.
ChecksumHeader write_checksums_of(const File& idx, const File& bin, const std::string& path);

}  // namespace dcp
