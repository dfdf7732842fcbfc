#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "dcp/checksum.h"
#include "dcp/file.h"

namespace dcp {

using ChunkVisitor = std::function<void(std::uint64_t offset_bytes, std::span<const std::byte> bytes)>;

// Reads the first `size_bytes` of a file on all cores, and returns their checksum. `visit` gets every chunk,
// on several threads at once and roughly in order. A chunk never starts inside a token or a checksum block.
Checksum scan_file(const File& file, std::uint64_t size_bytes, const ChunkVisitor& visit = {});
// Like scan_file(), for a visitor that computes each chunk's checksum anyway and returns it.
Checksum scan_chunks(const File& file, std::uint64_t size_bytes,
                     const std::function<Checksum(std::uint64_t, std::span<const std::byte>)>& visit);

}  // namespace dcp
