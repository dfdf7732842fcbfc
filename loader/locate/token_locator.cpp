#include "dcp/internal/token_locator.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <ranges>

#include "dcp/internal/parallel.h"
#include "locate/array_search.h"
#include "locate/sample_search.h"
#include "reader/reader.h"
#include "steering/skipped_steps.h"

namespace dcp {
namespace {

using ReaderPointer = std::shared_ptr<const batch::Reader>;

ReaderPointer open_first_phase(const BatchOptions& options) {
  auto reader = std::make_shared<const batch::Reader>(options);
  if (options.consumed_samples != 0 || options.split != Split::kTrain) return reader;
  // With a state, a reader starts at the state's position, although it may know earlier steps.
  const std::shared_ptr<const index::Job>& job = reader->set().job;
  return std::make_shared<const batch::Reader>(*reader, job->sets.front().first_sample, job);
}

// Returns null after the last phase.
ReaderPointer open_next_phase(const ReaderPointer& reader) {
  const std::shared_ptr<const index::Job>& job = reader->set().job;
  const index::SetRequest& set = reader->set().set;
  const std::int64_t end = set.first_sample + set.samples.value_or(0);
  if (set.split != Split::kTrain || end == set.first_sample || end >= job->run_samples) return nullptr;
  if (std::ranges::contains(job->sets, end, &index::SetRequest::first_sample))
    return std::make_shared<const batch::Reader>(*reader, end, job);
  // In a run that has been changed, a phase goes on from where the one before it stopped.
  if (set.first_sample + reader->set().samples() < end) return nullptr;
  return reader->resume(BatchReader(reader).state_at(end));
}

// Estimates how many times a set reads each token of a source.
double epochs_of(const batch::OpenedSet& set, std::size_t source) {
  const index::Record& record = set.files.record();
  const index::DatasetRecord& dataset = record.datasets[source];
  const auto draws = static_cast<double>(record.draws.empty() ? record.samples : record.draws[source]);
  if (dataset.table.rows > 0) return draws / static_cast<double>(dataset.table.items());
  const index::SplitRule& rule = set.job->split_rule;
  const double share = rule.divides() ? rule.upper(set.set.split) - rule.lower(set.set.split) : 1;
  const std::uint64_t tokens = dataset.layout.bin_bytes / size_of(dataset.layout.dtype);
  return draws * static_cast<double>(set.job->options.seq_length) /
         std::max(share * static_cast<double>(tokens), 1.0);
}

// Joins the runs that overlap.
std::vector<batch::Extent> extents_of_runs(std::span<const TokenRun> runs, std::int64_t token_bytes) {
  std::vector<batch::Extent> extents;
  std::int64_t end = 0;
  for (const TokenRun& run : runs) {
    if (extents.empty() || run.first > end) {
      extents.push_back({static_cast<std::uint64_t>(run.first * token_bytes), 0});
      end = run.first;
    }
    extents.back().tokens += std::max(run.end, end) - end;
    end = std::max(run.end, end);
  }
  return extents;
}

}  // namespace

class TokenLocator::Impl {
 public:
  explicit Impl(const LoaderOptions& options) : options_(options), datasets_(datasets_of(options.data)) {
    batch::check_step_ranges(options.skip_steps);
    options_.rank = 0;
    for (ReaderPointer reader = open_first_phase(options_); reader; reader = open_next_phase(reader))
      phases_.push_back(reader);
    group_ranks();
    list_sources();
  }

  const std::vector<std::string>& datasets() const { return datasets_; }
  Split split() const { return options_.split; }
  std::int64_t first_step() const { return phases_.front()->schedule().first_step(); }

  std::optional<Split> split_of(std::size_t dataset, std::int64_t sequence, std::int64_t sequences) const {
    for (const Split split : {options_.split, Split::kTrain, Split::kValid, Split::kTest}) {
      if (!is_listed_[dataset].at(std::to_underlying(split))) continue;
      const auto [first, end] = phases_.front()->set().job->split_rule.range(split, sequences);
      if (sequence >= first && sequence < end) return split;
    }
    return std::nullopt;
  }

  std::int64_t entries_per_run() const {
    std::vector<double> epochs(datasets_.size(), 1);
    for (const ReaderPointer& phase : phases_) {
      for (std::size_t source = 0; source < dataset_of_source_.size(); ++source)
        epochs[dataset_of_source_[source]] += epochs_of(phase->set(), source);
    }
    const std::size_t ranks = ranks_.front().size() * (options_.whole_rows ? views_.size() : 1);
    return std::llround(std::min(std::ranges::max(epochs) * static_cast<double>(ranks), 1e15));
  }

  std::vector<std::vector<StepAndRank>> locate(std::span<const TokenRun> runs) const {
    std::vector<std::vector<StepAndRank>> found(runs.size());
    for (const ReaderPointer& phase : phases_) locate_in(*phase, runs, found);
    for (std::vector<StepAndRank>& entries : found) batch::sort_and_deduplicate(entries);
    return found;
  }

 private:
  struct StepSamples {
    batch::Step step;
    std::span<const std::int64_t> samples;
  };

  void group_ranks() {
    const GridPlace sizes = options_.grid.sizes();
    ranks_.resize(sizes.dp * sizes.cp);
    for (int rank = 0; rank < options_.grid.world_size(); ++rank) {
      const GridPlace place = options_.grid.place_of(rank);
      ranks_[place.dp * sizes.cp + place.cp].push_back(rank);
    }
    for (int cp = 0; cp < sizes.cp; ++cp) views_.push_back(phases_.front()->view_of_rank(ranks_[cp].front()));
  }

  void list_sources() {
    std::map<std::string_view, std::size_t> numbers;
    for (const std::string& prefix : datasets_) numbers.emplace(prefix, numbers.size());
    const batch::OpenedSet& opened = phases_.front()->set();
    for (const std::string& prefix : opened.set.list.prefixes)
      dataset_of_source_.push_back(numbers.at(prefix));
    is_listed_.resize(datasets_.size());
    for (const index::SetRequest& set : opened.job->sets) {
      for (const std::string& prefix : set.list.prefixes)
        is_listed_[numbers.at(prefix)].at(std::to_underlying(set.split)) = true;
    }
  }

  bool is_skipped(std::int64_t step) const {
    const auto holds = [&](const StepRange& range) { return range.first <= step && step <= range.last; };
    return options_.split == Split::kTrain && std::ranges::any_of(options_.skip_steps, holds);
  }

  // Leaves out the samples that no step reads.
  std::vector<StepSamples> group_by_step(const batch::Reader& phase,
                                         std::span<const std::int64_t> samples) const {
    const batch::Schedule& schedule = phase.schedule();
    std::vector<StepSamples> steps;
    for (auto next = samples.begin(); next != samples.end();) {
      const std::int64_t position = phase.set().set.first_sample + *next;
      const std::int64_t index = batch::first_not_before(
          schedule.steps(), [&](std::int64_t i) { return schedule.consumed_after(i + 1) <= position; });
      if (index == schedule.steps()) break;
      const batch::Step step = schedule.step(index);
      const auto first = std::lower_bound(next, samples.end(), step.first_sample);
      next = std::lower_bound(first, samples.end(), step.first_sample + step.samples);
      if (first != next && !is_skipped(step.number)) steps.push_back({step, {first, next}});
    }
    return steps;
  }

  // The search backwards only names samples. The code that makes batches then says which rank gets which of
  // their tokens.
  void locate_in(const batch::Reader& phase, std::span<const TokenRun> runs,
                 std::vector<std::vector<StepAndRank>>& found) const {
    const batch::OpenedSet& set = phase.set();
    const auto runs_of = [&](std::size_t source) {
      return std::span(std::ranges::equal_range(runs, dataset_of_source_[source], {}, &TokenRun::dataset));
    };
    const auto token_bytes_of = [&](std::size_t source) {
      return static_cast<std::int64_t>(size_of(set.files.record().datasets[source].layout.dtype));
    };
    std::vector<std::vector<batch::Extent>> wanted;
    wanted.reserve(dataset_of_source_.size());
    for (std::size_t source = 0; source < dataset_of_source_.size(); ++source)
      wanted.push_back(extents_of_runs(runs_of(source), token_bytes_of(source)));
    std::int64_t longest = 0;
    for (const TokenRun& run : runs) longest = std::max(longest, run.end - run.first);

    const std::vector<std::int64_t> samples = batch::find_samples(set, wanted);
    const std::vector<StepSamples> steps = group_by_step(phase, samples);
    std::mutex mutex;
    parallel_for_each(steps, [&](const StepSamples& each) {
      const auto all_held = set.job->kind().held_extents(set, views_, each.step, each.samples);
      const std::lock_guard lock(mutex);
      for (const batch::HeldExtent& held : all_held) {
        const auto first = static_cast<std::int64_t>(held.extent.offset_bytes) / token_bytes_of(held.source);
        const std::span<const TokenRun> own = runs_of(held.source);
        auto run = std::ranges::upper_bound(own, first - longest, {}, &TokenRun::first);
        for (; run != own.end() && run->first < first + held.extent.tokens; ++run) {
          if (run->end <= first) continue;
          for (const int rank : ranks_[held.dp_cp_rank])
            found[&*run - runs.data()].push_back({each.step.number, rank});
        }
      }
    });
  }

  LoaderOptions options_;
  const std::vector<std::string> datasets_;
  std::vector<ReaderPointer> phases_;
  std::vector<std::size_t> dataset_of_source_;               // A dataset may be listed more than once.
  std::vector<std::array<bool, kSplits.size()>> is_listed_;  // By dataset and by split.
  std::vector<std::vector<int>> ranks_;  // The global ranks that share each RankView::dp_cp_rank().
  std::vector<batch::RankView> views_;   // One for each context-parallel rank.
};

TokenLocator::TokenLocator(const LoaderOptions& options) : impl_(std::make_unique<const Impl>(options)) {}
TokenLocator::~TokenLocator() = default;

const std::vector<std::string>& TokenLocator::datasets() const { return impl_->datasets(); }
Split TokenLocator::split() const { return impl_->split(); }
std::int64_t TokenLocator::first_step() const { return impl_->first_step(); }
std::int64_t TokenLocator::entries_per_run() const { return impl_->entries_per_run(); }

std::optional<Split> TokenLocator::split_of(std::size_t dataset, std::int64_t sequence,
                                            std::int64_t sequences) const {
  return impl_->split_of(dataset, sequence, sequences);
}

std::vector<std::vector<StepAndRank>> TokenLocator::locate(std::span<const TokenRun> runs) const {
  return impl_->locate(runs);
}

}  // namespace dcp
