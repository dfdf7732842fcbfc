#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "dcp/checksum.h"
#include "dcp/file.h"

namespace dcp {

using PieceVisitor = std::function<void(std::uint64_t offset_bytes, std::span<const std::byte> bytes)>;

// Reads the first `size_bytes` of a file on all cores and returns their checksum. `visit` sees every piece,
// on several threads at once and roughly in order. Pieces start at multiples of any dtype's or block's
// size.
Checksum scan_file(const File& file, std::uint64_t size_bytes, const PieceVisitor& visit = {});
// The same, for a visitor that works out each piece's checksum anyway, and returns it.
Checksum scan_pieces(const File& file, std::uint64_t size_bytes,
                     const std::function<Checksum(std::uint64_t, std::span<const std::byte>)>& visit);

}  // namespace dcp
