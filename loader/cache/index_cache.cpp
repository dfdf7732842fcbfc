#include "dcp/index_cache.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "cache/cache_update.h"
#include "cache/resources.h"
#include "cache/set_lock.h"
#include "continuation/progress.h"
#include "continuation/start.h"
#include "continuation/state.h"
#include "dcp/error.h"
#include "job/sources/sequence_counts.h"
#include "job/warnings.h"

namespace dcp {
namespace {

using index::CacheUpdate;
using index::Job;
using index::SetRequest;

void keep_phase(std::vector<SetRequest>& sets, int phase) {
  const auto phases = std::ranges::count(sets, Split::kTrain, &SetRequest::split);
  if (phase < 0 || phase >= phases) {
    throw UsageError(std::format("--phase {}: training has {} phases, counted from 0", phase, phases));
  }
  sets.erase(sets.begin() + phase + 1, sets.begin() + phases);
  sets.erase(sets.begin(), sets.begin() + phase);
}

void update_sequence_counts(index::SequenceCounts& counts, const CacheUpdate& update, CacheAction action,
                            CacheReport& report) {
  bool changed = false;
  for (const auto& [prefix, source] : update.sources()) {
    std::optional<std::string> problem = counts.problem_with(prefix, source.layout);
    if (!problem) continue;
    if (action == CacheAction::kCheck) report.problems.push_back(std::move(*problem));
    counts.set(prefix, source.layout);
    changed = true;
  }
  if (changed && action == CacheAction::kBuild) counts.write();

  if (update.tokenizer() == nullptr) return;
  const DType assumed = update.tokenizer()->vocab_size > 65536 ? DType::kInt32 : DType::kUInt16;
  for (const auto& [prefix, source] : update.sources()) {
    if (source.layout.dtype == assumed) continue;
    report.warnings.push_back(std::format(
        "do not give --per-dataset-sequences-path to Megatron: it would read the {} tokens of {} as {}",
        name_of(source.layout.dtype), prefix, name_of(assumed)));
    break;
  }
}

void add_warnings(const Job& job, const CacheUpdate& update, CacheReport& report) {
  if (update.tokenizer() == nullptr && job.options.data_file_list.empty() &&
      job.kind().traits().shares_cache_with_megatron) {
    report.warnings.emplace_back(
        "no dataset has a manifest that names its tokenizer, so only dcp will find this cache. For Megatron, "
        "give the job's tokenizer flags");
  }
  std::set<std::string> seen;
  for (const auto& [i, planned] : std::views::enumerate(report.sets)) {
    index::SetSummary summary{planned.samples, {}, update.tokens(i)};
    summary.documents.assign_range(planned.sources | std::views::transform(&SourceReport::documents));
    for (std::string& warning : index::warnings_for(job, job.sets.at(i), summary)) {
      // The splits of a blend have some warnings in common.
      if (seen.insert(warning).second) report.warnings.push_back(std::move(warning));
    }
  }
}

// At the position of the job's `continue_from`. In a dry run there are no records.
std::optional<RunProgress> progress_of(const Job& job, const LoaderState& state, const CacheUpdate& update,
                                       std::span<const index::Record> records) {
  const std::int64_t position = index::position_of(state);
  for (std::size_t i = job.sets.size(); i-- > 0;) {
    const SetRequest& set = job.sets[i];
    if (set.split != Split::kTrain || set.first_sample > position) continue;
    const index::Record* const record = records.empty() ? nullptr : &records[i];
    if (record != nullptr) index::check_plain_continuation(state, {job, set, *record});
    return index::planned_progress(job, update.plan(i), record, position);
  }
  return std::nullopt;
}

CacheReport run(const Job& job, CacheAction action) {
  CacheUpdate update(job, job.sets);
  std::optional<index::SequenceCounts> counts;
  if (!job.options.per_dataset_sequences_path.empty()) counts.emplace(job.options.per_dataset_sequences_path);

  std::vector<std::string> problems;
  if (action == CacheAction::kDryRun) update.find_endings();
  if (action == CacheAction::kCheck) problems = update.inspect();
  std::vector<index::Record> records;
  if (action == CacheAction::kBuild) {
    const auto locks = index::lock_sets(job, job.sets);
    std::set<std::string> directories;
    for (const SetRequest& set : job.sets) directories.insert(job.directory_of(set));
    std::ranges::for_each(directories, StagingDirectory::remove_abandoned);
    update.inspect();
    records = update.build();
  }
  CacheReport report = update.report();
  report.problems = std::move(problems);
  if (job.options.continue_from && action != CacheAction::kCheck)
    report.progress = progress_of(job, *job.options.continue_from, update, records);
  if (counts) update_sequence_counts(*counts, update, action, report);
  add_warnings(job, update, report);
  return report;
}

}  // namespace

CacheReport prepare_cache(const DataOptions& options, CacheAction action, std::optional<int> phase) {
  Job job(options);
  if (options.continue_from) {
    if (phase) throw UsageError("--continue-from already says which phase comes next, so leave out --phase");
    if (action != CacheAction::kBuild && !index::says_what_was_read(*options.continue_from, job)) {
      throw UsageError(
          "this state holds only hashes, which --dry-run and --check cannot compare. Run dcp-prepare-cache "
          "OLD_FLAGS --continue-from OLD_STATE --write-state NEW_STATE, and go on with the new state");
    }
  }
  index::apply_continue_from(job, nullptr);
  if (phase) keep_phase(job.sets, *phase);
  CacheReport report;
  index::run_on_threads(options.builder_threads, [&] { report = run(job, action); });
  return report;
}

}  // namespace dcp
