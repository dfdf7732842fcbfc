// Where things are in an .idx file, for its reader and its writer.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dcp/dtype.h"
#include "dcp/file.h"

namespace dcp::idx {

static_assert(std::endian::native == std::endian::little, "Megatron's files are little-endian");

inline constexpr std::array<char, 9> kMagic = {'M', 'M', 'I', 'D', 'I', 'D', 'X', 0, 0};
inline constexpr std::uint64_t kVersion = 1;

struct [[gnu::packed]] Header {
  std::array<char, 9> magic = kMagic;
  std::uint64_t version = kVersion;
  std::uint8_t dtype = 0;
  std::uint64_t sequences = 0;
  std::uint64_t bounds = 0;  // Documents + 1.

  std::uint64_t offsets_at() const { return sizeof(Header) + sequences * sizeof(std::int32_t); }
  std::uint64_t bounds_at() const { return offsets_at() + sequences * sizeof(std::int64_t); }
  // Also the size of a file without modes.
  std::uint64_t modes_at() const { return bounds_at() + bounds * sizeof(std::int64_t); }
};
static_assert(sizeof(Header) == 34);

[[noreturn]] void fail_damaged(const std::string& prefix, const std::string& cause);
File open(const std::string& prefix);
// Checks the header against the file's size. `start` has the header's bytes, or all of a shorter file.
Header checked_header(const std::string& prefix, std::span<const std::byte> start, std::uint64_t file_bytes);
// The size that the .bin file must have.
std::uint64_t bin_bytes(const std::string& prefix, DType dtype, std::int64_t last_offset,
                        std::int32_t last_length);

// The older TNTIDX layout, and the same index in the present one.
bool is_legacy(std::span<const std::byte> file);
std::vector<std::byte> convert_legacy(const std::string& prefix, std::span<const std::byte> file);

}  // namespace dcp::idx
