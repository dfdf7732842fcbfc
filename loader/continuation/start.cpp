#include "continuation/start.h"

#include <algorithm>
#include <format>

#include "cache/resources.h"
#include "continuation/identity.h"
#include "continuation/state.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"

namespace dcp::index {
namespace {

// A batch size that is unknown on either side does not count as a change.
bool has_same_step_sizes(const RunRecord& run, const DataOptions& options) {
  const std::uint64_t hash = step_sizes_hash(options);
  return hash == run.step_sizes_hash || hash == 0 || run.step_sizes_hash == 0;
}

bool starts_later_phase(const Job& job, const SetRequest& set, std::int64_t position) {
  return position == set.first_sample + set.samples.value_or(0) && position > set.first_sample &&
         position < job.run_samples;
}

// The set that would go on in the run's own order, if the job's options are still the run's.
const SetRequest* unchanged_set(const Job& job, const RunRecord& run) {
  const auto set = std::ranges::find_if(job.sets, [&](const SetRequest& each) {
    return each.split == Split::kTrain && each.first_sample == run.first_sample;
  });
  const bool is_same = set != job.sets.end() && options_hash(job, *set) == run.options_hash &&
                       has_same_step_sizes(run, job.options) && !starts_later_phase(job, *set, run.samples);
  return is_same ? &*set : nullptr;
}

// The sources as they are now. Every rank must come to the same answer, so each looks at every file's size
// and time. Only the files that no record vouches for are hashed.
std::vector<Draw> identify_files(const Job& job, const SetRequest& set, std::span<const Record> records) {
  const std::size_t count = set.list.prefixes.size();
  Record all;
  std::vector<DatasetRecord>& found = all.datasets;
  found.resize(count);
  const auto identify_one = [&](std::size_t i) {
    const std::string location = job.start.resolve(set.list.prefixes[i]);
    const auto vouches = [&](const Record& record) {
      const DatasetRecord& known = record.datasets[i];
      return known.idx.looks_like(file_status(location + ".idx")) &&
             known.bin.looks_like(file_status(location + ".bin")) &&
             (known.mask.hash.empty() ||
              known.mask.looks_like(file_status(loss_mask_prefix(location) + ".bin")));
    };
    if (const auto record = std::ranges::find_if(records, vouches); record != records.end()) {
      found[i] = record->datasets[i];
    } else {
      const Source source = examine_source(job, set.list.prefixes[i]);
      static_cast<SourceStamps&>(found[i]) = source.stamps({});
      found[i].layout = source.layout;
    }
  };
  run_on_threads(job.options.builder_threads, [&] { parallel_for(count, identify_one); });
  return identify(job, all);
}

bool has_same_sources(const Job& job, const SetRequest& set, const RunRecord& run, const Job& changed) {
  if (run.draws.size() != set.list.prefixes.size()) return false;
  std::vector<Record> records;
  if (std::optional<Record> record = read_record(job, set)) records.push_back(std::move(*record));
  if (std::optional<Record> record = read_record(changed, changed.sets.front()))
    records.push_back(std::move(*record));
  const auto is_same = [](const Draw& a, const Draw& b) {
    return a.id == b.id && a.selection == b.selection;
  };
  return std::ranges::equal(identify_files(job, set, records), run.draws, is_same);
}

RunRecord checked_record(const LoaderState& state, RunRecord run) {
  if (run.samples == position_of(state)) return run;
  throw UsageError(
      std::format("the state's consumed_samples is {}, but its history ends at sample {}. To get a state for "
                  "another position, make a loader with the old flags and that consumed_samples",
                  position_of(state), run.samples));
}

}  // namespace

void apply_continue_from(Job& job, const Pin* pin) {
  if (!job.options.continue_from) return;
  const LoaderState& state = *job.options.continue_from;
  if (job.sets.front().split != Split::kTrain)
    throw UsageError("--continue-from needs a job with train data");
  std::optional<RunRecord> recorded = run_record_of(state);
  if (!recorded && state.at("version") != LoaderState::mapped_type(1))
    throw UsageError(
        "--continue-from needs the state of a loader for training, not for validation or testing");
  if (!recorded || !says_what_was_read(state, job)) return;
  const RunRecord run = checked_record(state, std::move(*recorded));
  if (run.samples == 0) return;
  if (run.samples == run.first_sample && (!run.earlier || run.earlier->sources.empty())) {
    throw UsageError(
        std::format("this state was made at the start of a phase, at sample {}, so it does not say what the "
                    "phase before has read. Use the state of the loader that ended that phase, or make one "
                    "with dcp-prepare-cache OLD_FLAGS --consumed-samples {} --write-state FILE",
                    run.samples, run.samples));
  }

  Job changed = job;
  changed.begin_with(run.whole());
  job.begin_with(run.earlier);
  const SetRequest* const set = unchanged_set(job, run);
  const bool is_unchanged = set != nullptr && (pin != nullptr ? pin->record_name == job.record_name(*set)
                                                              : has_same_sources(job, *set, run, changed));
  if (!is_unchanged) job = std::move(changed);
}

std::shared_ptr<const Job> job_for_resume(const std::shared_ptr<const Job>& job, const LoaderState& state) {
  const SetRequest& first = job->sets.front();
  const std::optional<RunRecord> run = run_record_of(state);
  if (first.split != Split::kTrain || !job->can_continue() || (!first.history && (!run || !run->earlier)))
    return job;
  Job resumed = *job;
  resumed.begin_with(run ? run->earlier : std::nullopt);
  // A run that has left Megatron's order also goes on across its later phases.
  if (run && run->earlier && starts_later_phase(resumed, resumed.sets.front(), position_of(state))) {
    resumed.begin_with(checked_record(state, *run).whole());
  }
  const auto is_same = [&](const SetRequest& a, const SetRequest& b) {
    return a.first_sample == b.first_sample && job->record_name(a) == resumed.record_name(b);
  };
  return std::ranges::equal(job->sets, resumed.sets, is_same)
             ? job
             : std::make_shared<const Job>(std::move(resumed));
}

StepSizes step_sizes_up_to(const DataOptions& options, std::int64_t step) {
  StepSizes sizes = step_sizes_of(options, Split::kTrain);
  const std::optional<RunRecord> run =
      options.continue_from ? run_record_of(*options.continue_from) : std::nullopt;
  if (!run) return sizes;
  if (step >= run->steps || !has_same_step_sizes(*run, options)) return sizes.from(run->samples, run->steps);
  return run->earlier ? sizes.from(run->earlier->samples, run->earlier->steps) : sizes;
}

}  // namespace dcp::index
