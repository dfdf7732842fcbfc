#include "tokenizer/huggingface/huggingface_merges.h"

#include <algorithm>
#include <array>
#include <format>
#include <future>
#include <utility>

namespace dcp {
namespace {

using Array = simdjson::dom::array;

class MergeReader {
 public:
  MergeReader(const Vocabulary& vocabulary, std::vector<Merge>& merges, std::size_t first_rank = 0)
      : vocabulary_(vocabulary), merges_(merges), first_rank_(first_rank) {}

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
      merges_.push_back(
          {ids[i], ids[i + 1], static_cast<std::int32_t>(first_rank_ + merges_.size()), ids[i + 2]});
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
    throw Error(std::format("merge {}: {}", first_rank_ + merges_.size() + pending_ + 1, cause));
  }

  const Vocabulary& vocabulary_;
  std::vector<Merge>& merges_;
  const std::size_t first_rank_;
  std::string joined_ = std::string(64 * kBatch, '\0');
  std::size_t used_ = 0;
  std::array<std::string_view, 3 * kBatch> tokens_;  // Of each pending merge: the left, the right and both.
  std::size_t pending_ = 0;
};

}  // namespace

// This is the largest part of loading, which is most of a small job, so two threads share it.
std::vector<Merge> read_json_merges(Array listed, const Vocabulary& vocabulary) {
  const auto read = [&](std::size_t first, std::size_t end) {
    std::vector<Merge> merges;
    merges.reserve(listed.size() - first);
    prefer_huge_pages(merges.data(), merges.capacity() * sizeof(Merge));
    MergeReader reader(vocabulary, merges, first);
    std::size_t rank = 0;
    for (auto merge = listed.begin(); merge != listed.end() && rank < end; ++merge, ++rank) {
      if (rank >= first) reader.add_json(*merge);
    }
    reader.flush();
    return merges;
  };
  const std::size_t half = listed.size() / 2;
  std::future<std::vector<Merge>> reading_rest = std::async(read, half, SIZE_MAX);
  std::vector<Merge> merges = read(0, half);
  const std::vector<Merge> rest = reading_rest.get();
  merges.append_range(rest);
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
