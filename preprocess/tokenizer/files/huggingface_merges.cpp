#include "preprocess/tokenizer/files/huggingface_merges.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

namespace dcp {
namespace {

using Array = simdjson::dom::array;

class MergeReader {
 public:
  MergeReader(const Vocabulary& vocabulary, std::vector<Merge>& merges, std::size_t first_rank = 0)
      : vocabulary_(vocabulary), merges_(merges), first_rank_(first_rank) {}

  // The text must stay in place until flush().
  void add(std::string_view left, std::string_view right) {
    pairs_.emplace_back(left, right);
    if (pairs_.size() == 64) flush();
  }

  void flush() {
    joined_.clear();
    for (const auto& [left, right] : pairs_) joined_.append(left).append(right);
    tokens_.clear();
    std::string_view rest = joined_;
    for (const auto& [left, right] : pairs_) {
      tokens_.insert(tokens_.end(), {left, right, rest.substr(0, left.size() + right.size())});
      rest.remove_prefix(tokens_.back().size());
    }
    pairs_.clear();
    const std::vector<std::int32_t> ids = vocabulary_.find_all(tokens_);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == kNoToken) fail(fmt::format("{:?} is not in the vocabulary", tokens_[i]));
      if (i % 3 == 2)
        merges_.push_back(
            {ids[i - 2], ids[i - 1], static_cast<std::int32_t>(first_rank_ + merges_.size()), ids[i]});
    }
  }

  void add_line(std::string_view line) {
    if (line.starts_with("#version")) return;
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos || line.rfind(' ') != space)
      fail(fmt::format("{:?} is not two tokens and a space", line));
    add(line.substr(0, space), line.substr(space + 1));
  }

  void add_json(Json merge) {
    if (merge.is_string()) return add_line(as<std::string_view>(merge, "merges"));
    const auto pair = as<Array>(merge, "merges");
    if (pair.size() != 2) fail("it is not a pair of tokens");
    add(as<std::string_view>(*pair.begin(), "merges"), as<std::string_view>(*++pair.begin(), "merges"));
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw Error(fmt::format("merge {}: {}", first_rank_ + merges_.size() + pairs_.size() + 1, cause));
  }

  const Vocabulary& vocabulary_;
  std::vector<Merge>& merges_;
  const std::size_t first_rank_;
  std::vector<std::pair<std::string_view, std::string_view>> pairs_;
  std::string joined_;
  std::vector<std::string_view> tokens_;
};

}  // namespace

// This is the largest part of loading, which is most of a small job, so two threads share it.
std::vector<Merge> read_json_merges(Array listed, const Vocabulary& vocabulary) {
  const auto read = [&](std::size_t first, std::size_t end) {
    std::vector<Merge> merges;
    merges.reserve(listed.size() - first);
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
  merges.insert(merges.end(), rest.begin(), rest.end());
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
