#include <cstring>
#include <format>
#include <limits>

#include "dcp/dataset_index.h"
#include "layout/idx_layout.h"

namespace dcp::idx {
namespace {

constexpr std::array<char, 8> kLegacyMagic = {'T', 'N', 'T', 'I', 'D', 'X', 0, 0};

// Followed by 64-bit arrays: dimension offsets and data offsets (items + 1 of each), sizes, and bounds.
struct LegacyHeader {
  std::array<char, 8> magic;
  std::uint64_t version, dtype, element_bytes, items, sizes, bounds;
};

template <typename T>
void store(std::vector<std::byte>& out, std::uint64_t at, const T& value) {
  std::memcpy(out.data() + at, &value, sizeof(value));
}

}  // namespace

bool is_legacy(std::span<const std::byte> file) {
  return file.size() >= kLegacyMagic.size() &&
         std::memcmp(file.data(), &kLegacyMagic, kLegacyMagic.size()) == 0;
}

std::vector<std::byte> convert_legacy(const std::string& prefix, std::span<const std::byte> file) {
  LegacyHeader old{};
  if (file.size() < sizeof(old)) fail_damaged(prefix, "its TNTIDX header is cut short");
  std::memcpy(&old, file.data(), sizeof(old));
  const std::optional<DType> dtype = dtype_with_code(old.dtype < 256 ? old.dtype : 0);
  if (old.version != 1 || !dtype || size_of(*dtype) != old.element_bytes) {
    fail_damaged(prefix, std::format("its TNTIDX header has version {} and dtype code {} of {} bytes",
                                     old.version, old.dtype, old.element_bytes));
  }
  const PackedArray<std::uint64_t> words(file.subspan(sizeof(old)));
  if (old.items > words.size() || old.sizes > words.size() || old.bounds > words.size() ||
      file.size() != sizeof(old) + (2 * (old.items + 1) + old.sizes + old.bounds) * sizeof(std::uint64_t)) {
    fail_damaged(prefix,
                 std::format("its {} bytes do not fit the {} sequences and {} document bounds it claims",
                             file.size(), old.items, old.bounds));
  }

  const Header header{
      .dtype = static_cast<std::uint8_t>(*dtype), .sequences = old.items, .bounds = old.bounds};
  std::vector<std::byte> out(header.modes_at());
  store(out, 0, header);
  for (std::uint64_t i = 0; i < old.items; ++i) {
    const std::uint64_t start = words[old.items + 1 + i];
    const std::uint64_t length = words[old.items + 2 + i] - start;
    if (length > std::numeric_limits<std::int32_t>::max()) {
      fail_damaged(prefix, std::format("the offsets of sequence {} are out of order", i));
    }
    store(out, sizeof(header) + i * sizeof(std::int32_t), static_cast<std::int32_t>(length));
    store(out, header.offsets_at() + i * sizeof(std::int64_t), start * old.element_bytes);
  }
  std::memcpy(out.data() + header.bounds_at(), file.last(old.bounds * sizeof(std::int64_t)).data(),
              old.bounds * sizeof(std::int64_t));
  return out;
}

}  // namespace dcp::idx
