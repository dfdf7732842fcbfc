#include "job/job.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "dcp/internal/float_text.h"
#include "dcp/internal/joined.h"
#include "dcp/internal/token_locator.h"
#include "files/remote_datasets.h"
#include "samples/sample_kind.h"

namespace dcp::index {
namespace {

constexpr std::int64_t kMaxInt32 = std::numeric_limits<std::int32_t>::max();

void check_range(std::string_view flag, std::optional<std::int64_t> value, std::int64_t least,
                 std::int64_t most = kMaxTokens) {
  if (value && (*value < least || *value > most)) {
    throw UsageError(std::format("{} must be from {} to {}, not {}", flag, least, most, *value));
  }
}

void check_run_length(const DataOptions& options) {
  const std::array ways = {options.train_iters.has_value(), options.train_samples.has_value(),
                           options.epochs.has_value()};
  if (options.sample_counts ? options.epochs.has_value() : std::ranges::count(ways, true) != 1)
    throw UsageError("give either --train-iters or --train-samples or --epochs");
  check_range("--epochs", options.epochs, 1, 1'000'000);
  if (options.epochs && !options.phase_transition_iterations.empty())
    throw UsageError("--phase-transition-iterations needs --train-iters in place of --epochs");
  if (options.epochs && !options.data_file_list.empty())
    throw UsageError("--epochs cannot follow the weights of --data-file-list. Give --train-iters");
}

void check_values(const DataOptions& options) {
  step_sizes_of(options, Split::kTrain);
  step_sizes_of(options, Split::kValid);
  check_run_length(options);
  check_range("--seed", options.seed, 0, std::numeric_limits<std::uint32_t>::max());
  check_range("--train-iters", options.train_iters, 0);
  check_range("--train-samples", options.train_samples, 0);
  check_range("--eval-iters", options.eval_iters, 0);
  check_range("--eval-interval", options.eval_interval, 1);
  check_range("--start-eval-at-iter", options.start_eval_at_iter, 0);
  check_range("--workers", options.builder_threads, 0, 4096);
  if (!(options.mid_level_dataset_surplus >= 0 && options.mid_level_dataset_surplus <= 1000)) {
    throw UsageError("--mid-level-dataset-surplus must be from 0 to 1000");
  }
  sample_kind_of(options).check_options(options);
  if (options.epoch_by_epoch && options.shuffle_sample_in_corpus)
    throw UsageError("--shuffle-sample-in-corpus mixes a file's epochs, so leave it or --epoch-by-epoch out");
  if (options.data_file_list.empty() &&
      (options.blend_sample_in_corpus || options.shuffle_sample_in_corpus)) {
    throw UsageError("--blend-sample-in-corpus and --shuffle-sample-in-corpus need --data-file-list");
  }
}

std::int64_t product(std::int64_t a, std::int64_t b) {
  if (b != 0 && a > kMaxTokens / b) {
    throw UsageError("the job asks for more than 2^52 tokens; check the iterations and batch sizes");
  }
  return a * b;
}

std::array<std::optional<std::int64_t>, 3> sample_counts(const DataOptions& options) {
  if (options.epochs) return {};
  if (options.sample_counts) {
    for (const auto& count : *options.sample_counts)
      check_range("a sample count", count, 0, kMaxTokens / options.seq_length);
    return *options.sample_counts;
  }
  const StepSizes steps = step_sizes_of(options, Split::kTrain);
  const std::int64_t train =
      options.train_samples.value_or(steps.samples_before(options.train_iters.value_or(0)));
  std::int64_t rounds = 1;
  if (options.eval_interval && !options.skip_train) {
    // Only under a schedule does Megatron count a last step that goes past the samples.
    const std::int64_t iterations =
        options.step_batch_size_schedule.empty() ? train / steps.last() : steps.steps_before(train);
    const std::int64_t skipped = options.start_eval_at_iter.value_or(0) / *options.eval_interval;
    rounds = std::max<std::int64_t>(iterations / *options.eval_interval + 1 - skipped, 0);
  }
  const std::int64_t test = product(options.eval_iters, step_sizes_of(options, Split::kTest).last());
  const std::int64_t valid = product(rounds, test);
  product(std::max({train, valid, test}), options.seq_length);
  return {train, options.full_validation ? std::nullopt : std::optional(valid), test};
}

// The sample counts at which phases start, from the end of `past` on, and the end of the last phase.
std::vector<std::int64_t> phase_bounds(const DataOptions& options, const History& past, std::int64_t end) {
  const StepSizes steps = step_sizes_of(options, Split::kTrain).from(past.samples, past.steps);
  std::set<std::int64_t> starts = {past.samples};
  for (const std::int64_t iteration : options.phase_transition_iterations) {
    check_range("--phase-transition-iterations", iteration, 0);
    if (iteration > past.steps) starts.insert(steps.samples_before(iteration));
  }
  starts.erase(starts.lower_bound(std::max(end, past.samples + 1)), starts.end());
  std::vector<std::int64_t> bounds(starts.begin(), starts.end());
  bounds.push_back(end);
  return bounds;
}

// Divides all of training into Megatron's phases, each of which starts its datasets again.
std::vector<SetRequest> phases_of(const DataOptions& options, const SetRequest& whole) {
  std::vector<SetRequest> phases;
  if (options.phase_transition_iterations.empty()) {
    phases.push_back(whole);
  } else {
    const std::vector<std::int64_t> bounds = phase_bounds(options, {}, whole.samples.value_or(0));
    for (std::size_t i = 0; i + 1 < bounds.size(); ++i) {
      SetRequest& phase = phases.emplace_back(whole);
      phase.name = std::format("train phase {}", i);
      phase.samples = bounds[i + 1] - bounds[i];
      phase.first_sample = bounds[i];
    }
  }
  if (!options.epoch_by_epoch || options.epochs || sample_kind_of(options).traits().shuffles_each_epoch)
    return phases;
  for (SetRequest& phase : phases) {
    const std::int64_t first = phase.first_sample;
    phase.history = std::make_shared<const History>(
        first, step_sizes_of(options, Split::kTrain).steps_before(first), first);
  }
  return phases;
}

// Where a run ends that goes on from `past`.
std::int64_t end_of_run(const DataOptions& options, const History& past, std::int64_t train_samples) {
  const bool counts_steps = options.train_iters && !options.sample_counts;
  const std::int64_t steps = options.train_iters.value_or(0);
  if (counts_steps ? steps < past.steps : train_samples < past.samples) {
    throw UsageError(
        std::format("the run is already at step {} and sample {}, past its end. --train-iters and "
                    "--train-samples count the whole run, so raise them",
                    past.steps, past.samples));
  }
  if (!counts_steps) return train_samples;
  return step_sizes_of(options, Split::kTrain).from(past.samples, past.steps).samples_before(steps);
}

// Each split's sources, and the rule that divides the sources which they share.
std::pair<std::array<BlendList, 3>, SplitRule> read_sources(const DataOptions& options,
                                                            const WorkingDirectory& start) {
  const bool per_split_flags =
      !options.train_data_path.empty() || !options.valid_data_path.empty() || !options.test_data_path.empty();
  const std::array ways = {!options.data_path.empty(), !options.data_args_path.empty(), per_split_flags,
                           !options.per_split_data_args_path.empty(), !options.data_file_list.empty()};
  if (std::ranges::count(ways, true) != 1) {
    throw UsageError(
        "name the data in exactly one way: --data-path, --data-args-path, "
        "--train-data-path (with --valid-data-path and --test-data-path), "
        "--per-split-data-args-path or --data-file-list");
  }
  if (per_split_flags || !options.per_split_data_args_path.empty()) {
    if (!options.split.empty()) throw UsageError("--split cannot be used when each split has its own data");
    if (!per_split_flags)
      return {read_per_split_data_args(start.resolve(options.per_split_data_args_path)), {}};
    return {{parse_blend_list(options.train_data_path, "--train-data-path"),
             parse_blend_list(options.valid_data_path, "--valid-data-path"),
             parse_blend_list(options.test_data_path, "--test-data-path")},
            {}};
  }
  const bool argonne = !options.data_file_list.empty();
  const BlendList list = argonne ? read_data_file_list(start.resolve(options.data_file_list))
                         : options.data_path.empty() ? read_data_args(start.resolve(options.data_args_path))
                                                     : parse_blend_list(options.data_path, "--data-path");
  return {{list, list, list},
          SplitRule(options.split.empty() ? "969, 30, 1" : options.split,
                    argonne ? SplitRule::Rounding::kArgonne : SplitRule::Rounding::kMegatron)};
}

Mixing mixing_of(const BlendList& list, const SplitRule& rule) {
  if (!list.corpora.empty()) return Mixing::kCorpora;
  if (list.prefixes.size() == 1 && (list.weights.empty() || !rule.divides())) return Mixing::kSingle;
  return list.weights.empty() ? Mixing::kUnweighted : Mixing::kWeighted;
}

// With --epochs, evaluation reads every sample once, so weights have no meaning for it. Training with weights
// is refused only when it is planned, so that the same data path can serve a loader that evaluates.
void read_in_epochs(SetRequest& set, std::int64_t training_epochs, const SplitRule& rule) {
  set.epochs = set.split == Split::kTrain ? training_epochs : 1;
  if (set.split != Split::kTrain || set.list.prefixes.size() == 1) set.list.weights.clear();
  set.mixing = mixing_of(set.list, rule);
}

}  // namespace

StepSizes step_sizes_of(const DataOptions& options, Split split) {
  if (options.seq_length == 0) throw UsageError("--seq-length is required");
  check_range("--seq-length", options.seq_length, 1, kMaxInt32 - 1);
  check_range("--eval-global-batch-size", options.eval_global_batch_size, 1, kMaxInt32);
  if (split != Split::kTrain && options.eval_global_batch_size)
    return StepSizes(*options.eval_global_batch_size);
  if (!options.step_batch_size_schedule.empty() &&
      (split == Split::kTrain || options.global_batch_size == 0)) {
    const StepSizes scheduled(options.step_batch_size_schedule, options.seq_length);
    return split == Split::kTrain ? scheduled : StepSizes(scheduled.last());
  }
  if (options.global_batch_size == 0) throw UsageError("--global-batch-size is required");
  check_range("--global-batch-size", options.global_batch_size, 1, kMaxInt32);
  return StepSizes(options.global_batch_size);
}

StepSizes step_sizes_of(const DataOptions& options, const SetRequest& set) {
  const StepSizes sizes = step_sizes_of(options, set.split);
  return set.history ? sizes.from(set.history->samples, set.history->steps) : sizes;
}

Job::Job(DataOptions given, WorkingDirectory given_start)
    : options(std::move(given)), start(std::move(given_start)) {
  std::array<BlendList, 3> lists;
  std::tie(lists, split_rule) = read_sources(options, start);
  check_values(options);
  const auto counts = sample_counts(options);
  run_samples = train_samples = counts.front().value_or(0);
  for (const Split split : kSplits) {
    BlendList& list = lists.at(std::to_underlying(split));
    if (list.prefixes.empty() || !split_rule.has(split)) continue;
    const std::optional<std::int64_t> samples = counts.at(std::to_underlying(split));
    const Mixing mixing = mixing_of(list, split_rule);
    if (!samples && !options.epochs && (mixing == Mixing::kWeighted || mixing == Mixing::kCorpora)) {
      throw UsageError(
          "--full-validation reads every sample once, so the validation data cannot have weights");
    }
    if (split == Split::kTrain) {
      sets = phases_of(options, {std::string(name_of(split)), split, mixing, std::move(list), samples});
    } else if (split == Split::kValid && options.multiple_validation_sets && !split_rule.divides()) {
      for (std::size_t i = 0; i < list.prefixes.size(); ++i) {
        sets.push_back(
            {std::format("valid set {}", i), split, Mixing::kSingle, {{list.prefixes[i]}, {}, {}}, samples});
      }
    } else {
      sets.push_back({std::string(name_of(split)), split, mixing, std::move(list), samples});
    }
  }
  if (sets.empty()) throw UsageError("no split has any data");
  if (options.epochs) {
    for (SetRequest& set : sets) read_in_epochs(set, *options.epochs, split_rule);
  }
  object_cache = cache_remote_datasets(*this);
}

void Job::begin_with(const std::optional<History>& history) {
  SetRequest whole = {std::string(name_of(Split::kTrain)), Split::kTrain, sets.front().mixing,
                      sets.front().list, sample_counts(options).front()};
  whole.epochs = sets.front().epochs;
  std::erase_if(sets, [](const SetRequest& set) { return set.split == Split::kTrain; });
  run_samples = train_samples;
  if (!history) {
    sets.insert_range(sets.begin(), phases_of(options, whole));
    return;
  }
  if (whole.samples) {
    run_samples = end_of_run(options, *history, train_samples);
    whole.samples = phase_bounds(options, *history, run_samples).at(1) - history->samples;
  }
  whole.first_sample = history->samples;
  whole.history = std::make_shared<const History>(*history);
  sets.insert(sets.begin(), std::move(whole));
}

std::string Job::typed_directory_of(const std::string& prefix) const {
  if (!options.data_cache_path.empty()) return options.data_cache_path;
  return (is_url(prefix) ? ObjectCache::local_path(options.object_storage_cache_path, prefix) : prefix) +
         "/cache/GPTDataset_indices";
}

const SampleKind& Job::kind() const { return sample_kind_of(options); }

int Job::samples_per_group() const { return options.best_fit ? 1 : kind().traits().group_size; }

std::string Job::sample_kind(const SetRequest& set) const { return kind().describe(*this, set); }

std::array<Naming, 2> Job::namings() const {
  if (options.megatron_version > MegatronVersion::k0_19) return {Naming::kSince0_20, Naming::k0_19};
  return {Naming::k0_19, Naming::kSince0_20};
}

std::string Job::record_name(const SetRequest& set, Naming naming) const {
  const std::string_view separator("\0", 1);
  std::string request =
      std::format("{} {} {} {} {} {} {} {:d}{:d} {}\n{}\n{}\n{}\n{}", std::to_underlying(naming),
                  std::to_underlying(set.mixing), set.samples.value_or(-1), options.seq_length, options.seed,
                  float_text(set.mixing == Mixing::kWeighted ? options.mid_level_dataset_surplus : 0.0),
                  set.mixing == Mixing::kCorpora ? train_samples : 0, options.blend_sample_in_corpus,
                  options.shuffle_sample_in_corpus, split_rule.text(), sample_kind(set),
                  joined(set.list.prefixes, separator),
                  joined(set.list.weights | std::views::transform(float_text), separator),
                  joined(set.list.corpora, separator));
  if (set.epochs) request += std::format("\n{} epochs", *set.epochs);
  if (set.history) request += "\n" + set.history->fingerprint();
  return std::format("{}-dcp-{}-record.json", fingerprint(std::as_bytes(std::span(request))),
                     name_of(set.split));
}

}  // namespace dcp::index

std::vector<std::string> dcp::datasets_of(const DataOptions& options) {
  std::vector<std::string> prefixes;
  std::set<std::string> seen;
  for (const index::BlendList& list :
       index::read_sources(options, index::WorkingDirectory::current()).first) {
    for (const std::string& prefix : list.prefixes) {
      if (seen.insert(prefix).second) prefixes.push_back(prefix);
    }
  }
  return prefixes;
}
