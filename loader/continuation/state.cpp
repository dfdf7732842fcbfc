#include "continuation/state.h"

#include <format>
#include <ranges>

#include "continuation/identity.h"
#include "dcp/checksum.h"
#include "dcp/error.h"
#include "dcp/internal/float_text.h"
#include "dcp/internal/joined.h"
#include "job/weights.h"
#include "order/plan.h"

namespace dcp::index {
namespace {

constexpr std::int64_t kStateVersion = 2;

// Version 2 puts the run's record after this mark in the value of "shuffle". It adds no key, because
// PyTorch's distributed checkpoints refuse to load into a state with keys that the checkpoint lacks.
constexpr char kRecordMark = ':';

constexpr std::string_view kOptionsThatCannotContinue =
    "--shuffle-sample-in-corpus, --epochs or --preference";

std::string fingerprint_of(const std::string& text) { return fingerprint(std::as_bytes(std::span(text))); }

// No path enters the state, so data may move.
std::string data_of(const Record& record) {
  std::string hashes;
  for (const DatasetRecord& dataset : record.datasets)
    hashes += dataset.idx.hash + dataset.bin.hash + dataset.mask.hash + " ";
  return std::format("{} datasets, {}", record.datasets.size(), fingerprint_of(hashes));
}

std::string blend_of(const SetRequest& set, const Record& record) {
  if (set.mixing == Mixing::kSingle) return "none";
  if (set.mixing == Mixing::kUnweighted) return set.epochs ? "unweighted, in epochs" : "unweighted";
  // A longer run only extends a weighted blend, but reorders one of corpora.
  if (set.mixing == Mixing::kWeighted)
    return fingerprint_of(joined(normalized(set.list.weights) | std::views::transform(float_text), " "));
  return fingerprint_of(record.blend.files.at(1).hash + record.blend.files.at(2).hash);
}

std::string split_of(const SplitRule& rule, Split split) {
  return rule.divides() ? std::format("{} from {} to {}", name_of(split), float_text(rule.lower(split)),
                                      float_text(rule.upper(split)))
                        : std::string(name_of(split));
}

// Where epochs are shuffled one by one, more of them change nothing.
std::string shuffle_of(const CachedSet& cached) {
  if (cached.set.history) return cached.set.history->fingerprint();
  std::string hashes;
  for (const DatasetRecord& dataset : cached.record.datasets) {
    const std::vector<Stamp>& files = dataset.entry.files;
    hashes += files.at(1).hash + files.at(2).hash +
              (cached.set.epochs || cached.job.kind().traits().shuffles_each_epoch ? "" : files.at(3).hash);
  }
  return fingerprint_of(hashes);
}

template <typename T>
const T& state_entry(const LoaderState& state, const std::string& key) {
  const auto found = state.find(key);
  if (found == state.end() || !std::holds_alternative<T>(found->second)) {
    throw UsageError(
        std::format("this is not a dcp loader's state: its \"{}\" is missing or of the wrong type", key));
  }
  return std::get<T>(found->second);
}

// All of a state that version 1 has too.
LoaderState fingerprints_of(const CachedSet& cached, std::int64_t position) {
  const auto& [job, set, record] = cached;
  return {{"version", kStateVersion},
          {"consumed_samples", position},
          {"phase_start", set.first_sample},
          {"data", data_of(record)},
          {"blend", blend_of(set, record)},
          {"split", split_of(job.split_rule, set.split)},
          {"seed", std::to_string(job.options.seed)},
          {"seq_length", std::to_string(job.options.seq_length)},
          {"samples", job.sample_kind(set)},
          {"shuffle", shuffle_of(cached)}};
}

// Empty if the set would go on from the state in the same order.
std::string changes_since(const LoaderState& state, const CachedSet& cached) {
  const LoaderState own = fingerprints_of(cached, position_of(state));
  std::vector<std::string> changes;
  const auto compare = [&](const std::string& key, std::string_view what, bool shows_values) {
    const std::string_view saved = state_entry<std::string>(state, key);
    const std::string_view before = saved.substr(0, saved.find(kRecordMark));
    const auto& now = state_entry<std::string>(own, key);
    if (before != now)
      changes.push_back(shows_values ? std::format("{} was {} and is now {}", what, before, now)
                                     : std::string(what));
  };
  compare("data", "the datasets, or their order in the data path, are not the same", false);
  compare("blend", "the blend is not the same", false);
  compare("split", "the split", true);
  compare("seed", "--seed", true);
  compare("seq_length", "--seq-length", true);
  compare("samples", "the kind of sample", true);
  if (const auto before = state_entry<std::int64_t>(state, "phase_start");
      before != cached.set.first_sample) {
    changes.push_back(
        std::format("its phase started at sample {} and now starts at {}", before, cached.set.first_sample));
  }
  if (changes.empty()) {
    compare("shuffle",
            cached.set.history ? "the run did not read epoch by epoch"
                               : "a run of this length shuffles the data differently",
            false);
  }
  return joined(changes, "; ");
}

}  // namespace

LoaderState state_of(const CachedSet& cached, const BlendLookup& blend, std::int64_t position,
                     std::optional<std::int64_t> step) {
  const auto& [job, set, record] = cached;
  LoaderState state = fingerprints_of(cached, position);
  if (set.split != Split::kTrain) return state;
  RunRecord run = {.first_sample = set.first_sample,
                   .samples = position,
                   .steps = step ? *step : step_sizes_of(job.options, set).steps_before(position + 1) - 1,
                   .layout = SampleLayout::of(job.options),
                   .options_hash = options_hash(job, set),
                   .step_sizes_hash = step_sizes_hash(job.options)};
  if (set.history) run.earlier = *set.history;
  if (job.can_continue()) {
    run.draws = identify(job, record);
    const std::vector<std::int64_t> counts = blend.counts_before(position - set.first_sample);
    const std::vector<std::optional<std::int64_t>> megatron_samples = megatron_samples_of(job, set);
    for (std::size_t i = 0; i < run.draws.size(); ++i) {
      run.draws[i].samples = counts[i];
      run.draws[i].megatron_samples = megatron_samples[i];
    }
  }
  std::get<std::string>(state["shuffle"]) += kRecordMark + run.encode();
  return state;
}

std::int64_t position_of(const LoaderState& state) {
  if (const auto version = state_entry<std::int64_t>(state, "version");
      version < 1 || version > kStateVersion) {
    throw Error(
        std::format("the loader's state has version {}, and this dcp reads versions up to {}. Upgrade dcp",
                    version, kStateVersion));
  }
  return state_entry<std::int64_t>(state, "consumed_samples");
}

std::optional<RunRecord> run_record_of(const LoaderState& state) {
  position_of(state);
  const std::string_view text = state_entry<std::string>(state, "shuffle");
  const std::size_t mark = text.find(kRecordMark);
  if (mark == std::string_view::npos) return std::nullopt;
  return RunRecord::decode(text.substr(mark + 1));
}

std::uint64_t options_hash(const Job& job, const SetRequest& set) {
  const DataOptions& options = job.options;
  const std::vector<double> shares =
      set.list.weights.empty() ? set.list.weights : normalized(set.list.weights);
  const bool has_surplus = set.mixing == Mixing::kWeighted && !set.history;
  return short_hash(std::format(
      "{} {} {} {} {:d}{:d}{:d} {} {}\n{}\n{}\n{}", std::to_underlying(set.mixing), set.samples.value_or(-1),
      options.seq_length, options.seed, set.history != nullptr, options.blend_sample_in_corpus,
      options.shuffle_sample_in_corpus, float_text(has_surplus ? options.mid_level_dataset_surplus : 0.0),
      split_of(job.split_rule, set.split), job.sample_kind(set),
      joined(shares | std::views::transform(float_text), " "), joined(set.list.corpora, " ")));
}

std::uint64_t step_sizes_hash(const DataOptions& options) {
  if (options.sample_counts) return 0;
  const std::string& schedule = options.step_batch_size_schedule;
  return short_hash(schedule.empty() ? std::to_string(options.global_batch_size) : schedule);
}

void check_same_order(const LoaderState& state, const CachedSet& cached) {
  const std::int64_t position = position_of(state);
  if (position == cached.set.first_sample) return;  // A new phase may have other data.
  const std::string_view split = state_entry<std::string>(state, "split");
  if (const std::string_view saved = split.substr(0, split.find(' ')); saved != name_of(cached.set.split)) {
    throw Error(
        std::format("this is the state of a loader of the {} split, but this loader reads the {} split. Each "
                    "loader has a "
                    "state of its own",
                    saved, name_of(cached.set.split)));
  }
  const std::string changes = changes_since(state, cached);
  if (changes.empty()) return;
  throw Error(std::format(
      "cannot resume at sample {}, since the order of the samples would change: {}. Restore the settings, or "
      "give the state to --continue-from, so that each source goes on from where it stopped",
      position, changes));
}

bool says_what_was_read(const LoaderState& state, const Job& job) {
  const std::optional<RunRecord> run = run_record_of(state);
  return run && !run->draws.empty() && job.can_continue();
}

void check_plain_continuation(const LoaderState& state, const CachedSet& cached) {
  const std::int64_t position = position_of(state);
  if (position == 0 || says_what_was_read(state, cached.job)) return;
  const std::string changes = changes_since(state, cached);
  if (changes.empty()) return;
  if (run_record_of(state)) {
    throw Error(
        std::format("cannot continue from sample {}: {}, and a run with {} cannot be changed. Restore the "
                    "settings",
                    position, changes, kOptionsThatCannotContinue));
  }
  throw Error(std::format(
      "cannot continue from sample {}: a state of version 1 holds only hashes, so it needs the old flags, "
      "and with these flags {}. Load it into a Loader with the old flags and continue from that loader's "
      "state_dict(), or run dcp-prepare-cache OLD_FLAGS --continue-from OLD_STATE --write-state NEW_STATE",
      position, changes));
}

}  // namespace dcp::index
