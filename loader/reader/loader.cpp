#include "dcp/loader.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <format>
#include <ranges>
#include <utility>

#include "continuation/progress.h"
#include "dcp/error.h"
#include "job/warnings.h"
#include "reader/prefetcher.h"
#include "reader/trace.h"
#include "steering/skipped_steps.h"

namespace dcp {
namespace {

using batch::KeptNumbers;
using batch::Prefetcher;
using batch::Reader;
using Clock = batch::Trace::Clock;

constexpr int kMaxWorkers = 1024;
constexpr int kMaxPrefetched = 1 << 20;
constexpr std::uint64_t kPrefetchBytes = 256 << 20;
constexpr std::uint64_t kDevicePrefetchBytes = 64 << 20;

void check_prefetching(const LoaderOptions& options) {
  if (options.num_workers < 0 || options.num_workers > kMaxWorkers) {
    throw UsageError(std::format("--num-workers must be from 0 to {}", kMaxWorkers));
  }
  if (options.prefetch_batches < 0 || options.prefetch_batches > kMaxPrefetched) {
    throw UsageError(std::format("prefetch_batches must be from 0 to {}", kMaxPrefetched));
  }
}

Prefetcher::Limits local_limits_for(const LoaderOptions& options, const Reader& reader) {
  if (options.prefetch_batches != 0)
    return {options.num_workers, options.prefetch_batches, options.prefetch_batches};
  const std::uint64_t bytes = options.device ? kDevicePrefetchBytes : kPrefetchBytes;
  const auto most = std::max<std::int64_t>(bytes / reader.unit_bytes(), 2);
  const auto wanted = std::max<std::int64_t>(reader.units_per_step(), 4 * (options.num_workers + 1));
  return {options.num_workers, std::min(wanted, most), most};
}

// A read from object storage takes two round trips, however little it asks for. So the rate is set by how
// many reads are under way, and the spare depth hides the slow ones.
Prefetcher::Limits limits_for(const LoaderOptions& options, const Reader& reader) {
  constexpr std::int64_t kRemoteThreads = 96;
  const Prefetcher::Limits local = local_limits_for(options, reader);
  if (!reader.set().job->object_cache || local.threads == 0) return local;
  const std::int64_t depth = std::clamp(4 * kRemoteThreads, local.depth, local.max_depth);
  const auto threads = static_cast<int>(std::min({kRemoteThreads, depth, reader.units()}));
  return {std::max(threads, local.threads), depth, local.max_depth, /*is_remote=*/true};
}

// Counts from the start of the reader's schedule, in units of which `count_before(steps)` come before a step.
KeptNumbers kept_numbers(const LoaderOptions& options, const Reader& reader, const auto& count_before) {
  const batch::Schedule& schedule = reader.schedule();
  std::vector<StepRange> skipped;
  for (const auto& [first, last] : options.skip_steps) {
    const auto index_of = [&](std::int64_t step) {
      return std::clamp<std::int64_t>(step - schedule.first_step(), -1, schedule.steps() - 1);
    };
    const std::int64_t begin = first <= schedule.first_step() ? 0 : index_of(first - 1) + 1;
    if (options.split == Split::kTrain)
      skipped.push_back({count_before(begin), count_before(index_of(last) + 1) - 1});
  }
  return {count_before(schedule.steps()), std::move(skipped)};
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

class Loader::Impl {
 public:
  explicit Impl(const LoaderOptions& options)
      : options_(options), trace_(batch::Trace::from_environment(options.rank, options.grid.world_size())) {
    check_prefetching(options);
    batch::check_step_ranges(options.skip_steps);
    const Clock::time_point start = Clock::now();
    start_at(std::make_shared<const Reader>(options), start);
    for (const std::string& warning : BatchReader(reader_).warnings()) log(LogLevel::kWarning, warning);
  }

  ~Impl() {
    prefetcher_.reset();
    if (trace_) trace_->flush();
  }

  bool was_forked() const { return ::getpid() != process_; }

  // Whether there is a next batch, or the whole rest of a step, in `held_`.
  bool hold(bool whole_step) {
    while (held_.empty() || (whole_step && held_.back().microbatch + 1 < held_.back().microbatches)) {
      if (prefetcher_->is_done()) {
        if (!std::exchange(logged_end_, true))
          log(LogLevel::kInfo, std::format("{} ends at sample {}", name(), consumed_samples()));
        return false;
      }
      const Clock::time_point start = Clock::now();
      held_.append_range(prefetcher_->take(options_.while_waiting) | std::views::as_rvalue);
      stats_.wait_seconds += seconds_since(start);
      if (trace_) trace_->add("wait", name_of(options_.split), held_.back().step, start);
    }
    return true;
  }

  const std::deque<Batch>& held() const { return held_; }

  // Comes before any is handed over, so that a failure loses none.
  void ready(std::size_t count, Stream stream) const {
    for (std::size_t i = 0; options_.device && i < count; ++i) options_.device->hand_over(held_[i], stream);
  }

  Batch hand_over() {
    Batch batch = std::move(held_.front());
    held_.pop_front();
    ++stats_.batches;
    stats_.tokens += batch.rows * batch.columns;
    for (const SampleId& sample : batch.samples) ++samples_per_source_[sample.source];
    if (batch.microbatch + 1 == batch.microbatches) {
      ++stats_.steps;
      ++steps_done_;
    }
    return batch;
  }

  std::int64_t consumed_samples() const {
    return reader_->schedule().consumed_after(kept_steps_[steps_done_]);
  }
  std::int64_t steps_left() const { return kept_steps_.size() - steps_done_; }
  const std::shared_ptr<const Reader>& reader() const { return reader_; }

  void load_state(const LoaderState& state) {
    const Clock::time_point start = Clock::now();
    std::shared_ptr<const Reader> resumed = reader_->resume(state);
    std::vector<std::string> warned = BatchReader(reader_).warnings();
    start_at(std::move(resumed), start);
    loaded_ = state;
    // The state shows whether a new phase has a seed of its own.
    const auto seed = state.find("seed");
    const bool repeats = reader_->set().set.first_sample == consumed_samples() && seed != state.end() &&
                         seed->second == LoaderState::mapped_type(std::to_string(options_.data.seed));
    std::erase(warned, index::kPhaseRepeatsSamples);
    if (!repeats) warned.emplace_back(index::kPhaseRepeatsSamples);
    for (const std::string& warning : BatchReader(reader_).warnings()) {
      if (!std::ranges::contains(warned, warning)) log(LogLevel::kWarning, warning);
    }
  }

  // Until a new phase has read something, the state that ended the last phase says more than the new phase's
  // own.
  LoaderState state() const {
    const batch::OpenedSet& set = reader_->set();
    const std::int64_t position = consumed_samples();
    if (loaded_ && position > 0 && position == set.set.first_sample && !set.set.history &&
        index::says_what_was_read(*loaded_, *set.job)) {
      return *loaded_;
    }
    return index::state_of(set.cached(), set.blend, position);
  }

  LoaderStats stats() const {
    LoaderStats stats = stats_;
    for (const auto& [source, samples] : std::views::zip(sources(), samples_per_source_))
      stats.samples_per_source[source] += samples;
    stats.threads = prefetcher_->threads();
    if (const batch::OpenedSet& set = reader_->set(); set.set.split == Split::kTrain) {
      if (standings_.empty()) standings_ = index::standings_of(*set.job, set.set, set.files.record());
      stats.progress = index::progress_at(*set.job, set.set, standings_, set.blend, consumed_samples());
    }
    return stats;
  }

 private:
  const std::vector<std::string>& sources() const { return reader_->set().set.list.prefixes; }
  const std::string& name() const { return reader_->set().set.name; }

  void log(LogLevel level, const std::string& message) const {
    if (options_.log && (options_.rank == 0 || options_.log_all_ranks)) options_.log(level, message);
  }

  void start_at(std::shared_ptr<const Reader> reader, Clock::time_point start) {
    const KeptNumbers units =
        kept_numbers(options_, *reader, [&](std::int64_t steps) { return reader->units_before(steps); });
    const auto read = [reader, units, trace = trace_, device = options_.device](std::int64_t number) {
      const std::int64_t index = units[number];
      if (!trace) return reader->read_unit(index, device.get());
      const Clock::time_point read_start = Clock::now();
      batch::PrefetchUnit unit = reader->read_unit(index, device.get());
      trace->add("read", name_of(reader->options().split), unit.front().step, read_start);
      return unit;
    };
    const Prefetcher::Limits limits = limits_for(options_, *reader);
    prefetcher_ = std::make_unique<Prefetcher>(read, units.size(), limits);
    kept_steps_ = kept_numbers(options_, *reader, std::identity());
    standings_.clear();
    reader_ = std::move(reader);
    held_.clear();
    steps_done_ = 0;
    logged_end_ = false;
    samples_per_source_.resize(sources().size());  // Every phase has the same sources.
    if (trace_) trace_->add("open", name_of(options_.split), reader_->schedule().first_step(), start);
    log(LogLevel::kInfo,
        std::format("{}: {} steps from step {} (sample {}) over {} datasets; ready in {:.2f} s", name(),
                    steps_left(), reader_->schedule().first_step(), consumed_samples(), sources().size(),
                    seconds_since(start)));
    log(LogLevel::kDebug, std::format("rank {} of {}: {} threads read up to {} ahead", options_.rank,
                                      options_.grid.to_string(), limits.threads, limits.depth));
  }

  const LoaderOptions options_;
  const pid_t process_ = ::getpid();
  const std::shared_ptr<batch::Trace> trace_;
  std::shared_ptr<const Reader> reader_;
  std::unique_ptr<Prefetcher> prefetcher_;
  std::deque<Batch> held_;            // Taken from the prefetcher, and not yet handed over.
  KeptNumbers kept_steps_ = {0, {}};  // The schedule's steps that are not skipped.
  std::int64_t steps_done_ = 0;
  mutable std::vector<index::Standing> standings_;  // They are found when stats() first needs them.
  std::optional<LoaderState> loaded_;
  bool logged_end_ = false;
  LoaderStats stats_;
  std::vector<std::int64_t> samples_per_source_;
};

// A child has none of the threads, and could wait for them or their locks for ever.
void Loader::Closer::operator()(Impl* impl) const {
  if (!impl->was_forked()) delete impl;
}

Loader::Impl& Loader::impl() const {
  if (impl_->was_forked())
    throw UsageError(
        "a Loader cannot be used after a fork, since its threads stay behind. Make it in the child");
  return *impl_;
}

Loader::Loader(const LoaderOptions& options) : impl_(new Impl(options)) {}
Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next_batch(Stream stream) {
  if (!impl().hold(false)) return std::nullopt;
  impl_->ready(1, stream);
  return impl_->hand_over();
}

std::vector<Batch> Loader::next_step(Stream stream) {
  std::vector<Batch> step;
  if (!impl().hold(true)) return step;
  impl_->ready(impl_->held().size(), stream);
  while (!impl_->held().empty()) step.push_back(impl_->hand_over());
  return step;
}

std::optional<Batch> Loader::peek_batch(Stream stream) {
  if (!impl().hold(false)) return std::nullopt;
  impl_->ready(1, stream);
  return impl_->held().front();
}

std::vector<Batch> Loader::peek_step(Stream stream) {
  if (!impl().hold(true)) return {};
  impl_->ready(impl_->held().size(), stream);
  return {impl_->held().begin(), impl_->held().end()};
}

void Loader::advance(std::size_t batches) {
  if (batches > impl().held().size())
    throw UsageError("a Loader can advance only past batches that it has shown");
  for (std::size_t i = 0; i < batches; ++i) impl_->hand_over();
}

std::int64_t Loader::consumed_samples() const { return impl().consumed_samples(); }

std::int64_t Loader::steps_left() const { return impl().steps_left(); }

LoaderState Loader::state() const { return impl().state(); }
void Loader::load_state(const LoaderState& state) { impl().load_state(state); }

LoaderStats Loader::stats() const { return impl().stats(); }

BatchReader Loader::reader() const { return BatchReader(impl().reader()); }

}  // namespace dcp
