#include "continuation/epochs/gpt_epochs.h"

#include <algorithm>
#include <numeric>

#include "continuation/epochs/epoch_random.h"
#include "dcp/error.h"
#include "dcp/internal/huge_array.h"
#include "samples/gpt/dataset_indices.h"

namespace dcp::index {
namespace {

// A window needs one token after its inputs, for the last label.
std::int64_t windows_in(std::int64_t tokens, std::int64_t seq_length) { return (tokens - 1) / seq_length; }

SeenCounts replay_megatron(std::span<const std::int32_t> lengths, const GptPlan& plan, std::int64_t samples) {
  if (samples > plan.samples) throw UsageError("the history in the loader's state does not fit its data");
  const HugeArray<std::int32_t> documents(plan.document_index.rows);
  std::vector<std::int64_t> windows(plan.samples);
  NumpyRandom random(plan.seed);
  shuffle_documents(plan, random, documents.span());
  shuffle_samples(plan, random, std::span(windows));
  const TokenRanges all = {{0, plan.epochs * plan.part.tokens}};
  return {lengths, documents.span(),
          without_windows(all, plan.seq_length, std::span(windows).first(samples))};
}

}  // namespace

// Takes runs of tokens in turn, and notes where each window starts.
class GptEpochs::Stream {
 public:
  Stream(GptIndices& out, std::int64_t seq_length) : out_(out), seq_length_(seq_length) {}

  void add(std::int32_t document, std::int32_t begin, std::int32_t end, std::int32_t length) {
    if (begin == end) return;
    const std::int64_t offset = begin - tokens_;
    for (tokens_ += end - begin; next_window_ < tokens_; next_window_ += seq_length_) {
      out_.starts.push_back(std::ssize(out_.documents));
      out_.starts.push_back(next_window_ + offset);
    }
    if (end - begin == length) {
      out_.documents.push_back(document);
    } else {
      for (const std::int32_t entry : {~document, begin, end}) out_.documents.push_back(entry);
    }
  }

  // Adds an epoch's tokens, or only those in the `unread` ranges of its stream.
  void add_epoch(const SeenCounts& seen, std::int64_t epoch, std::span<const std::int32_t> entries,
                 const TokenRanges& unread) {
    if (unread.size() == 1 && unread.front().begin == 0 && unread.front().end == seen.tokens_due(epoch))
      return for_each_run(seen, epoch, entries, [this](auto... run) { add(run...); });
    auto range = unread.begin();
    std::int64_t start = 0;
    const auto add_unread = [&](std::int32_t document, std::int32_t begin, std::int32_t end,
                                std::int32_t length) {
      const std::int64_t stop = start + end - begin;
      for (; range != unread.end() && range->begin < stop; ++range) {
        add(document, static_cast<std::int32_t>(begin + std::max(range->begin, start) - start),
            static_cast<std::int32_t>(begin + std::min(range->end, stop) - start), length);
        if (range->end > stop) break;
      }
      start = stop;
    };
    for_each_run(seen, epoch, entries, add_unread);
  }

  std::int64_t tokens() const { return tokens_; }

 private:
  template <typename Visit>
  static void for_each_run(const SeenCounts& seen, std::int64_t epoch, std::span<const std::int32_t> entries,
                           const Visit& visit) {
    constexpr std::size_t kAhead = 32;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (i + kAhead < entries.size()) seen.prefetch(entries[i + kAhead]);
      seen.for_each_due(entries[i], epoch, visit);
    }
  }

  GptIndices& out_;
  const std::int64_t seq_length_;
  std::int64_t tokens_ = 0;
  std::int64_t next_window_ = 0;
};

GptEpochs::GptEpochs(std::span<const std::int32_t> lengths, const SourceHistory& history,
                     const SampleLayout& layout)
    : layout_(layout),
      seed_(history.stints.empty() ? layout.seed : history.stints.front().layout.seed),
      seen_(lengths) {
  std::span<const Stint> stints = history.stints;
  for (const Stint& stint : stints) tokens_seen_ += stint.samples * stint.layout.seq_length;
  if (history.megatron_samples && !stints.empty()) {
    const SplitPart part = {0, std::ssize(lengths), seen_.tokens_due(0)};
    GptPlan plan = plan_gpt_dataset(part, stints.front().layout.seq_length, history.megatron_samples);
    plan.seed = seed_;
    if (plan.epochs > 1) {
      seen_ = replay_megatron(lengths, plan, stints.front().samples);
      stints = stints.subspan(1);
    }
  }
  start_epoch(0, 0);
  for (const Stint& stint : stints) advance(stint);
}

void GptEpochs::start_epoch(std::int64_t epoch, std::int64_t head) {
  while (head >= seen_.tokens_due(epoch)) head -= seen_.tokens_due(epoch++);
  epoch_ = epoch;
  head_ = head;
  left_ = seen_.tokens_due(epoch) - head;
  cuts_.clear();
}

// Only the sizes of past epochs matter, so passing over them shuffles nothing.
void GptEpochs::advance(const Stint& stint) {
  const std::int64_t length = stint.layout.seq_length;
  std::int64_t samples = stint.samples;
  while (samples > windows_in(left_, length)) {
    const std::int64_t windows = windows_in(left_, length) + 1;
    samples -= windows;
    start_epoch(epoch_ + 1, windows * length - left_);
  }
  if (samples == 0) return;
  left_ -= samples * length;
  if (cuts_.empty() || cuts_.back().layout != stint.layout) cuts_.push_back({stint.layout, 0});
  cuts_.back().samples += samples;
}

Standing GptEpochs::standing() const {
  Standing standing = {tokens_seen_, epoch_, {left_}, {}};
  std::int64_t epoch = epoch_;
  do {
    standing.epoch_tokens.push_back(seen_.tokens_due(++epoch));
  } while (standing.epoch_tokens.back() != seen_.epoch_tokens().back());
  return standing;
}

std::optional<NumpyRandom> GptEpochs::shuffle_documents(std::int64_t epoch,
                                                        std::vector<std::int32_t>& entries) const {
  seen_.list_due(epoch, entries);
  std::optional<NumpyRandom> megatron;
  if (epoch == 0 && seen_.is_empty()) {
    megatron.emplace(seed_).shuffle(std::span(entries));
  } else {
    EpochRandom(seed_, epoch, 0).shuffle(std::span(entries));
  }
  return megatron;
}

GptIndices GptEpochs::indices(std::int64_t samples) const {
  const std::int64_t length = layout_.seq_length;
  std::vector<std::int32_t> entries;
  std::optional<NumpyRandom> megatron = shuffle_documents(epoch_, entries);

  // Lists the windows from `first` up to `end`, in the order of one cut of an epoch.
  std::vector<std::int64_t> windows;
  const auto shuffle_windows = [&](std::int64_t first, std::int64_t end, std::uint32_t seed,
                                   std::int64_t epoch, std::size_t cut) {
    windows.resize(end - first);
    std::iota(windows.begin(), windows.end(), first);
    if (megatron && epoch == 0 && cut == 0) return megatron->shuffle(std::span(windows));
    EpochRandom(seed, epoch, cut + 1).shuffle(std::span(windows));
  };

  // Under an unchanged layout the last cut goes on, so its windows stay whole.
  const bool goes_on = !cuts_.empty() && cuts_.back().layout == layout_;
  const std::size_t finished_cuts = cuts_.size() - (goes_on ? 1 : 0);
  TokenRanges unread = {{head_, seen_.tokens_due(epoch_)}};
  std::int64_t tokens = unread.front().end - head_;
  for (std::size_t i = 0; i < finished_cuts; ++i) {
    const auto& [layout, taken] = cuts_[i];
    shuffle_windows(0, windows_in(tokens, layout.seq_length), layout.seed, epoch_, i);
    unread = without_windows(unread, layout.seq_length, std::span(windows).first(taken));
    tokens -= taken * layout.seq_length;
  }

  GptIndices out;
  out.shuffle.reserve(samples);
  const auto take_windows = [&](std::int64_t skipped) {
    const std::int64_t count = std::min(std::ssize(windows) - skipped, samples - std::ssize(out.shuffle));
    out.shuffle.append_range(std::span(windows).subspan(skipped, count));
  };
  Stream stream(out, length);
  stream.add_epoch(seen_, epoch_, entries, unread);
  std::int64_t next_window = windows_in(tokens, length);
  shuffle_windows(0, next_window, layout_.seed, epoch_, finished_cuts);
  take_windows(goes_on ? cuts_.back().samples : 0);

  for (std::int64_t epoch = epoch_ + 1; std::ssize(out.shuffle) < samples; ++epoch) {
    shuffle_documents(epoch, entries);
    stream.add_epoch(seen_, epoch, entries, {{0, seen_.tokens_due(epoch)}});
    const std::int64_t end = windows_in(stream.tokens(), length);
    // The next window leads from an earlier epoch into this one, or through it if this epoch is very small.
    if (end == next_window) continue;
    out.shuffle.push_back(next_window++);
    shuffle_windows(next_window, end, layout_.seed, epoch, 0);
    take_windows(0);
    next_window = end;
  }
  return out;
}

}  // namespace dcp::index
