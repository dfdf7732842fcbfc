#include "tokenizer/huggingface/huggingface_merges.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <future>
#include <utility>

namespace dcp {
namespace {

using Array = simdjson::dom::array;

class MergeReader {
 public:
  MergeReader(const Vocabulary& vocabulary, std::vector<Merge>& merges)
      : vocabulary_(vocabulary), merges_(merges) {}

  void add(std::string_view left, std::string_view right) {
    const std::size_t size = left.size() + right.size();
    if (pending_ == kBatch || used_ + size > joined_.size()) {
      flush();
      if (size > joined_.size()) joined_.resize(size);
    }
    char* const joined = &joined_[used_];
    std::ranges::copy(right, std::ranges::copy(left, joined).out);
    tokens_[3 * pending_] = {joined, left.size()};
    tokens_[3 * pending_ + 1] = {joined + left.size(), right.size()};
    tokens_[3 * pending_ + 2] = {joined, size};
    used_ += size;
    ++pending_;
  }

  void flush() {
    const std::size_t count = 3 * std::exchange(pending_, 0);
    used_ = 0;
    std::array<std::int32_t, 3 * kBatch> ids;
    vocabulary_.find_expected(std::span(tokens_).first(count), ids);
    for (std::size_t i = 0; i < count; i += 3) {
      for (const std::size_t part : {i, i + 1, i + 2}) {
        if (ids[part] == kNoToken) fail(std::format("{:?} is not in the vocabulary", tokens_[part]));
      }
      merges_.push_back({ids[i], ids[i + 1], static_cast<std::int32_t>(merges_.size()), ids[i + 2]});
    }
  }

  void add_line(std::string_view line) {
    if (line.starts_with("#version")) return;
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos || line.rfind(' ') != space)
      fail(std::format("{:?} is not two tokens and a space", line));
    add(line.substr(0, space), line.substr(space + 1));
  }

  void add_json(Json merge) {
    if (merge.is_string()) return add_line(as<std::string_view>(merge, "merges"));
    const auto pair = as<Array>(merge, "merges");
    if (pair.size() != 2) fail("it is not a pair of tokens");
    add(as<std::string_view>(*pair.begin(), "merges"), as<std::string_view>(*++pair.begin(), "merges"));
  }

 private:
  static constexpr std::size_t kBatch =
      64;  // Look-ups wait until there are enough to overlap their cache misses.

  [[noreturn]] void fail(const std::string& cause) const {
    throw Error(std::format("merge {}: {}", merges_.size() + pending_ + 1, cause));
  }

  const Vocabulary& vocabulary_;
  std::vector<Merge>& merges_;
  std::string joined_ = std::string(64 * kBatch, '\0');
  std::size_t used_ = 0;
  std::array<std::string_view, 3 * kBatch> tokens_;  // Of each pending merge: the left, the right and both.
  std::size_t pending_ = 0;
};

}  // namespace

std::vector<Merge> read_json_merges(Array listed, const Vocabulary& vocabulary) {
  std::vector<Merge> merges;
  merges.reserve(listed.size());
  MergeReader reader(vocabulary, merges);
  for (const Json merge : listed) reader.add_json(merge);
  reader.flush();
  return merges;
}

std::string_view find_final_merges(std::string_view text) {
  constexpr std::string_view kKey = "\"merges\": [\n";
  const std::size_t end = text.find_last_not_of("} \t\r\n");
  const void* const key = ::memmem(text.data(), text.size(), kKey.data(), kKey.size());
  if (key == nullptr || text[end] != ']') return {};
  return {static_cast<const char*>(key) + kKey.find('['), &text[end] + 1};
}

std::vector<Merge> read_merges_in_parts(std::string_view list, const Vocabulary& vocabulary) {
  std::string_view items = list.substr(1, list.size() - 2);
  const std::size_t last = items.find_last_not_of(" \t\r\n");
  if (last == items.npos) return {};
  // No string holds a line break, so this follows a merge. If it does not, a part fails to parse.
  const std::string separator = {items[last], ',', '\n'};
  const auto take = [&](std::string_view& rest, std::size_t min_bytes) {
    const std::size_t found = rest.find(separator, min_bytes);
    const std::string_view part = rest.substr(0, found == rest.npos ? found : found + 1);
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    return part;
  };
  const auto read = [&](std::string_view rest, std::size_t room) {
    constexpr std::size_t kPartBytes = 32 << 10;
    std::vector<Merge> merges;
    merges.reserve(room);
    prefer_huge_pages(merges.data(), merges.capacity() * sizeof(Merge));
    MergeReader reader(vocabulary, merges);
    simdjson::dom::parser parser;
    std::string part;
    while (!rest.empty()) {
      const std::size_t size = part.assign("[").append(take(rest, kPartBytes)).append("]").size();
      part.append(simdjson::SIMDJSON_PADDING, ' ');
      Array listed;
      if (parser.parse(part.data(), size, false).get(listed) != simdjson::SUCCESS)
        throw Error("not valid JSON");
      for (const Json merge : listed) reader.add_json(merge);
    }
    reader.flush();
    return merges;
  };
  // This is the largest part of loading, which is most of a small job, so two threads share it.
  const std::size_t room = items.size() / 12;
  const std::string_view first_half = take(items, items.size() / 2);
  std::future<std::vector<Merge>> reading_rest = std::async(read, items, room / 2);
  std::vector<Merge> merges = read(first_half, room);
  for (Merge merge : reading_rest.get()) {
    merge.rank = static_cast<std::int32_t>(merges.size());
    merges.push_back(merge);
  }
  return merges;
}

std::vector<Merge> read_merge_lines(std::string_view text, const Vocabulary& vocabulary) {
  std::vector<Merge> merges;
  MergeReader reader(vocabulary, merges);
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    const std::string_view line = text.substr(start, end - start);
    if (const std::size_t size = line.find_last_not_of(" \t") + 1) reader.add_line(line.substr(0, size));
    start = end + 1;
  }
  reader.flush();
  return merges;
}

}  // namespace dcp
