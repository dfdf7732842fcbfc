#include "dcp/npy.h"

#include <array>
#include <charconv>
#include <cstring>
#include <format>
#include <string_view>

#include "dcp/error.h"

namespace dcp {
namespace {

constexpr std::string_view kMagicAndVersion("\x93NUMPY\x01\x00", 8);
constexpr std::size_t kPreambleBytes = kMagicAndVersion.size() + sizeof(std::uint16_t);
// NumPy pads a header to a multiple of 64 bytes, which gives this size for every shape that NpyShape holds.
constexpr std::size_t kHeaderBytes = 128;
constexpr std::array<std::string_view, 4> kTypeNames = {"<i2", "<i4", "<u4", "<i8"};

std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t place = text.find(marker);
  return place == std::string_view::npos ? std::string_view() : text.substr(place + marker.size());
}

std::uint64_t leading_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Guesses the shape, and confirms it by writing the header back.
std::optional<NpyShape> parse_header(std::string_view header) {
  const std::string_view dimensions = after(header, "'shape': (");
  for (const NpyType type : {NpyType::kInt16, NpyType::kInt32, NpyType::kUInt32, NpyType::kInt64}) {
    const NpyShape shape{type, leading_number(dimensions), leading_number(after(dimensions, ", "))};
    if (shape.rows < (std::uint64_t{1} << 48) && shape.columns < 4096 && shape.header() == header)
      return shape;
  }
  return std::nullopt;
}

// Reads narrow elements into the front of `out`, and widens them in place from the back.
template <typename T>
void read_widened(const FileReader& reader, std::uint64_t offset_bytes, std::span<std::int64_t> out) {
  const std::span<std::byte> bytes = std::as_writable_bytes(out).first(out.size() * sizeof(T));
  reader.read(offset_bytes, bytes);
  for (std::size_t i = out.size(); i-- > 0;) {
    T element;
    std::memcpy(&element, bytes.data() + i * sizeof(T), sizeof(T));
    out[i] = element;
  }
}

}  // namespace

std::uint64_t NpyShape::element_bytes() const { return kTypeNames.at(static_cast<int>(type)).back() - '0'; }

std::string NpyShape::header() const {
  const std::string dictionary = std::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},{}), }}",
                                             kTypeNames.at(static_cast<int>(type)), rows,
                                             columns == 0 ? "" : std::format(" {}", columns));
  constexpr std::size_t kRest = kHeaderBytes - kPreambleBytes;
  return std::format("{}{}{}{:<{}}\n", kMagicAndVersion, char{kRest}, '\0', dictionary, kRest - 1);
}

NpyArray::NpyArray(File file, Access access) : path_(file.path()) {
  const std::uint64_t size_bytes = file.status().size_bytes;
  std::string header(std::min<std::uint64_t>(kHeaderBytes, size_bytes), '\0');
  reader_ = FileReader(std::move(file), access);
  reader_.read(0, std::as_writable_bytes(std::span(header)));
  const std::optional<NpyShape> shape = parse_header(header);
  if (!shape) throw Error(path_ + ": not an .npy file of little-endian integers in C order");
  shape_ = *shape;
  if (size_bytes != shape_.file_bytes()) {
    throw Error(std::format("{}: it has {} bytes, but its header describes {}", path_, size_bytes,
                            shape_.file_bytes()));
  }
}

void NpyArray::read(std::uint64_t first, std::span<std::int64_t> out) const {
  if (first > shape_.element_count() || out.size() > shape_.element_count() - first) {
    throw Error(std::format("{}: cannot read {} elements from element {}: it has {}", path_, out.size(),
                            first, shape_.element_count()));
  }
  const auto read_as = [&]<typename T>(T) {
    read_widened<T>(reader_, kHeaderBytes + first * sizeof(T), out);
  };
  // clang-format off
  switch (shape_.type) {
    case NpyType::kInt16: return read_as(std::int16_t{});
    case NpyType::kInt32: return read_as(std::int32_t{});
    case NpyType::kUInt32: return read_as(std::uint32_t{});
    case NpyType::kInt64: return read_as(std::int64_t{});
  }
  // clang-format on
}

std::int64_t NpyArray::at(std::uint64_t element) const {
  std::int64_t value = 0;
  read(element, std::span(&value, 1));
  return value;
}

}  // namespace dcp
