#include "merge/merge_duplicates.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <tuple>

#include "dcp/error.h"

namespace dcp {
namespace {

namespace fs = std::filesystem;

// The .bin files that a part was merged from, in order. None if it is not the result of a merge.
std::span<const InputRecord> sources_of(const MergePart& part) {
  return part.manifest ? std::span(part.manifest->provenance.inputs) : std::span<const InputRecord>();
}

template <typename Key>
auto parts_at(const std::multimap<Key, const MergePart*>& parts, const Key& key) {
  const auto [begin, end] = parts.equal_range(key);
  return std::ranges::subrange(begin, end) | std::views::values;
}

[[noreturn]] void fail_doubled(const MergePart& merged, const MergePart& source) {
  throw Error(
      std::format("{} was merged from {}, which is an input too, so its documents would be doubled. "
                  "Leave one of them out",
                  merged.prefix, source.prefix));
}

void check_paths(const std::vector<MergePart>& parts, std::vector<std::string>& notes) {
  std::map<fs::path, const MergePart*> by_path;
  std::set<std::string> repeated;
  for (const MergePart& part : parts) {
    if (!by_path.emplace(canonical_path(part.prefix + ".bin"), &part).second) repeated.insert(part.prefix);
  }
  for (const std::string& prefix : repeated)
    notes.push_back(prefix + " was named more than once, and its documents are repeated as often");
  for (const MergePart& part : parts) {
    for (const InputRecord& source : sources_of(part)) {
      const auto found = by_path.find(canonical_path(source.path));
      if (found != by_path.end() && !is_same_dataset(found->second->prefix, part.prefix))
        fail_doubled(part, *found->second);
    }
  }
}

std::string read_range(const File& file, std::uint64_t offset_bytes, std::uint64_t size_bytes) {
  std::string bytes(size_bytes, '\0');
  file.read_at(offset_bytes, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

// Shards often have equal sizes, so their first bytes narrow the search too.
using ContentKey = std::pair<std::uint64_t, std::string>;

ContentKey content_key(const File& file, std::uint64_t offset_bytes, std::uint64_t size_bytes) {
  const std::string start = read_range(file, offset_bytes, std::min<std::uint64_t>(size_bytes, 4096));
  return {size_bytes, fingerprint(std::as_bytes(std::span(start)))};
}

bool contains_at(const File& merged, std::uint64_t offset_bytes, const MergePart& part) {
  constexpr std::uint64_t kScanChunkBytes = 1 << 20;
  const File bin = File::open(part.prefix + ".bin");
  for (std::uint64_t done = 0; done < part.bin.size_bytes; done += kScanChunkBytes) {
    const std::uint64_t size = std::min(kScanChunkBytes, part.bin.size_bytes - done);
    if (read_range(merged, offset_bytes + done, size) != read_range(bin, done, size)) return false;
  }
  return true;
}

// The recorded sizes say where each source lies in a merged .bin, whatever has become of its name and time.
void check_contents(const std::vector<MergePart>& parts) {
  std::set<std::uint64_t> sizes;
  for (const MergePart& part : parts) {
    for (const InputRecord& source : sources_of(part)) sizes.insert(source.size_bytes);
  }
  std::multimap<ContentKey, const MergePart*> by_content;
  for (const MergePart& part : parts) {
    if (part.bin.size_bytes != 0 && sizes.contains(part.bin.size_bytes))
      by_content.emplace(content_key(File::open(part.prefix + ".bin"), 0, part.bin.size_bytes), &part);
  }
  for (const MergePart& part : parts) {
    if (by_content.empty() || sources_of(part).empty()) continue;
    const File merged = File::open(part.prefix + ".bin");
    std::uint64_t offset = 0;
    for (const InputRecord& source : sources_of(part)) {
      if (source.size_bytes > part.bin.size_bytes - offset) break;
      for (const MergePart* other : parts_at(by_content, content_key(merged, offset, source.size_bytes))) {
        if (!is_same_dataset(other->prefix, part.prefix) && contains_at(merged, offset, *other))
          fail_doubled(part, *other);
      }
      offset += source.size_bytes;
    }
  }
}

// What is left once the sources have been remade or deleted is only a likeness. So this refuses an earlier
// merge that a folder brings in, and not one that the user names.
void check_folders(const std::vector<MergePart>& parts) {
  const auto beside = [](const MergePart& part, const fs::path& file) {
    return canonical_path(directory_of(part.prefix)) / file.filename();
  };
  const auto refuse_unless_same = [](const MergePart& merged, const MergePart& other, std::string_view how) {
    if (is_same_dataset(other.prefix, merged.prefix)) return;
    throw Error(
        std::format("{} is an earlier merge, and {} {}, so documents may be doubled. Move one of them out of "
                    "the folder, or name each dataset in --input to merge them all",
                    merged.prefix, other.prefix, how));
  };
  std::map<fs::path, const MergePart*> by_name;
  for (const MergePart& part : parts) by_name.emplace(beside(part, part.prefix + ".bin"), &part);
  std::map<std::tuple<fs::path, std::uint64_t, std::int64_t>, const MergePart*> by_source;
  for (const MergePart& part : parts) {
    if (!part.is_from_folder) continue;
    for (const InputRecord& source : sources_of(part)) {
      const fs::path name = beside(part, source.path);
      if (const auto found = by_name.find(name); found != by_name.end())
        refuse_unless_same(part, *found->second, "has the name of one of its inputs");
      if (source.size_bytes == 0) continue;
      const auto first =
          by_source.emplace(std::tuple(name, source.size_bytes, source.modified_ns), &part).first;
      refuse_unless_same(part, *first->second, "was merged from one of the same inputs");
    }
  }
}

}  // namespace

bool is_same_dataset(const std::string& prefix, const std::string& other_prefix) {
  const auto shares = [&](const char* ending) {
    const std::optional<std::string> id = file_id(prefix + ending);
    return id && id == file_id(other_prefix + ending);
  };
  return shares(".bin") || shares(".idx");
}

void check_duplicates(const std::vector<MergePart>& parts, std::vector<std::string>& notes) {
  check_paths(parts, notes);
  if (std::ranges::all_of(parts, [](const MergePart& part) { return sources_of(part).empty(); })) return;
  check_contents(parts);
  check_folders(parts);
}

}  // namespace dcp
