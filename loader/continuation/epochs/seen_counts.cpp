#include "continuation/epochs/seen_counts.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace dcp::index {

SeenCounts::SeenCounts(std::span<const std::int32_t> lengths)
    : lengths_(lengths), epoch_tokens_{std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0})} {}

SeenCounts::SeenCounts(std::span<const std::int32_t> lengths, std::span<const std::int32_t> documents,
                       const TokenRanges& unread)
    : lengths_(lengths), counts_(lengths.size()) {
  std::vector<Step> steps = by_document(count_stream(documents, unread));
  for (auto first = steps.begin(); first != steps.end();) {
    const auto last =
        std::find_if(first, steps.end(), [&](const Step& step) { return step.document != first->document; });
    split_document({first, last});
    first = last;
  }
  for (std::size_t document = 0; document < counts_.size(); ++document) {
    const bool is_whole = counts_[document] >= 0;
    add_tokens(is_whole ? counts_[document] : 0, is_whole ? lengths_[document] : 0);
  }
  std::partial_sum(epoch_tokens_.begin(), epoch_tokens_.end(), epoch_tokens_.begin());
}

// Counts each copy of a document by its first token, and returns the places within documents where that
// changes.
std::vector<SeenCounts::Step> SeenCounts::count_stream(std::span<const std::int32_t> documents,
                                                       const TokenRanges& unread) {
  constexpr std::size_t kAhead = 32;
  std::vector<Step> steps;
  steps.reserve(2 * unread.size());
  // The ends of the unread ranges are the edges between seen and unseen tokens.
  std::size_t edges = 0;
  const auto next_edge = [&] {
    if (edges == 2 * unread.size()) return std::numeric_limits<std::int64_t>::max();
    return edges % 2 == 0 ? unread[edges / 2].begin : unread[edges / 2].end;
  };
  std::int64_t edge = next_edge();
  std::int32_t seen = 1;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < documents.size(); ++i) {
    if (i + kAhead < documents.size()) {
      __builtin_prefetch(&lengths_[documents[i + kAhead]]);
      __builtin_prefetch(&counts_[documents[i + kAhead]], 1);
    }
    const std::int32_t document = documents[i];
    const std::int64_t end = start + lengths_[document];
    counts_[document] += seen;
    for (; edge < end; ++edges, edge = next_edge()) {
      const std::int32_t change = 1 - 2 * seen;
      seen += change;
      if (edge == start) {
        counts_[document] += change;
      } else {
        steps.push_back({document, static_cast<std::int32_t>(edge - start), change});
      }
    }
    start = end;
  }
  return steps;
}

// A counting sort.
std::vector<SeenCounts::Step> SeenCounts::by_document(const std::vector<Step>& steps) const {
  std::vector<std::size_t> places(lengths_.size() + 1);
  for (const Step& step : steps) ++places[step.document + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<Step> sorted(steps.size());
  for (const Step& step : steps) sorted[places[step.document]++] = step;
  return sorted;
}

void SeenCounts::split_document(std::span<Step> steps) {
  if (steps.size() > 1) std::ranges::sort(steps, {}, &Step::offset);
  const std::int32_t document = steps.front().document;
  std::int32_t count = counts_[document];
  SplitDocument split = {document, lengths_[document], count, count, runs_.size(), 0};
  std::int32_t begin = 0;
  const auto end_run = [&](std::int32_t end) {
    if (end == begin) return;
    runs_.push_back({end, count});
    add_tokens(count, end - begin);
    split.min_count = std::min(split.min_count, count);
    split.max_count = std::max(split.max_count, count);
    begin = end;
  };
  for (const Step& step : steps) {
    end_run(step.offset);
    count += step.change;
  }
  end_run(split.length);
  split.runs = runs_.size() - split.first_run;
  counts_[document] = ~static_cast<std::int32_t>(splits_.size());
  splits_.push_back(split);
}

void SeenCounts::add_tokens(std::int32_t count, std::int64_t tokens) {
  if (count >= std::ssize(epoch_tokens_)) epoch_tokens_.resize(count + 1);
  epoch_tokens_[count] += tokens;
}

void SeenCounts::list_due(std::int64_t epoch, std::vector<std::int32_t>& entries) const {
  entries.resize(lengths_.size());
  if (is_empty() || epoch + 1 >= std::ssize(epoch_tokens_)) {
    std::iota(entries.begin(), entries.end(), 0);
    return;
  }
  // Whether a document is due cannot be predicted, so its entry is written anyway and kept if it is.
  std::size_t size = 0;
  for (std::size_t document = 0; document < counts_.size(); ++document) {
    entries[size] = static_cast<std::int32_t>(document);
    size += static_cast<std::uint32_t>(counts_[document]) <= epoch ? 1 : 0;
  }
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    const SplitDocument& split = splits_[i];
    entries[size] = split.max_count <= epoch ? split.document : ~static_cast<std::int32_t>(i);
    size += split.min_count <= epoch ? 1 : 0;
  }
  entries.resize(size);
}

}  // namespace dcp::index
