#include "layout/idx_layout.h"

#include <cstring>
#include <filesystem>
#include <format>

#include "dcp/error.h"

namespace dcp::idx {

namespace {

// For the usual slips in naming a dataset.
std::string hint_for_missing(const std::string& prefix) try {
  namespace fs = std::filesystem;
  if (prefix.ends_with(".bin") || prefix.ends_with(".idx"))
    return ". Name a dataset without its extension: " + prefix.substr(0, prefix.size() - 4);
  const std::string start = fs::path(prefix).filename().string() + "_";
  for (const std::string& name : list_directory(directory_of(prefix))) {
    if (name.starts_with(start) && name.ends_with("_document.idx"))
      return std::format(". Did you mean {}?",
                         (fs::path(prefix).parent_path() / name).replace_extension().string());
  }
  if (is_directory(prefix)) return ". That is a folder: name a dataset in it";
  return prefix.find_first_of(" ,") == std::string::npos
             ? ""
             : ". In a list, give each weight and prefix as a word of its own";
} catch (const Error&) {
  return "";  // The folder cannot be listed, which must not hide that the dataset is missing.
}

}  // namespace

File open(const std::string& prefix) {
  try {
    return File::open(prefix + ".idx");
  } catch (const Error& error) {
    if (file_status(prefix + ".idx")) throw;
    throw Error(error.what() + hint_for_missing(prefix));
  }
}

void fail_damaged(const std::string& prefix, const std::string& cause) {
  throw Error(std::format("{}.idx: {}. The file is damaged: copy or preprocess it again", prefix, cause));
}

Header checked_header(const std::string& prefix, std::span<const std::byte> start, std::uint64_t file_bytes) {
  Header header;
  if (file_bytes < sizeof(header)) {
    fail_damaged(prefix, std::format("it has {} bytes, but its header needs {}", file_bytes, sizeof(header)));
  }
  std::memcpy(&header, start.data(), sizeof(header));
  if (header.magic != kMagic) {
    throw Error(std::format("{}.idx: not a Megatron index: it does not start with MMIDIDX", prefix));
  }
  if (const std::uint64_t version = header.version; version != kVersion) {
    throw Error(std::format("{}.idx: the index has version {}, and only version 1 exists", prefix, version));
  }
  if (!dtype_with_code(header.dtype))
    fail_damaged(prefix, std::format("its dtype code {} is unknown", int{header.dtype}));

  const std::uint64_t sequences = header.sequences;
  const std::uint64_t bounds = header.bounds;
  constexpr std::uint64_t kMaxEntries = std::uint64_t{1} << 56;  // Keeps the sizes below from overflowing.
  if (sequences > kMaxEntries || bounds > kMaxEntries || bounds == 0) {
    fail_damaged(prefix, std::format("it claims {} sequences and {} document bounds", sequences, bounds));
  }
  if (file_bytes != header.modes_at() && file_bytes != header.modes_at() + sequences) {
    fail_damaged(prefix, std::format("it has {} bytes, but its {} sequences and {} documents need {}",
                                     file_bytes, sequences, bounds - 1, header.modes_at()));
  }
  return header;
}

std::uint64_t bin_bytes(const std::string& prefix, DType dtype, std::int64_t last_offset,
                        std::int32_t last_length) {
  if (last_offset < 0 || last_length < 0) fail_damaged(prefix, "its last offset or length is negative");
  if (last_offset % size_of(dtype) != 0) fail_damaged(prefix, "its last offset is inside a token");
  return static_cast<std::uint64_t>(last_offset) + last_length * size_of(dtype);
}

}  // namespace dcp::idx
