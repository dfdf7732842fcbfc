#include "loader/index/warm_start.h"

#include <tbb/parallel_for.h>

#include <atomic>
#include <format>

#include "dcp/error.h"
#include "loader/index/cache_update.h"
#include "loader/index/resources.h"
#include "loader/index/set_lock.h"

namespace dcp::index {
namespace {

// The description is for Megatron, so a loader does not spend a file operation on it.
bool arrays_look_unchanged(const std::string& directory, const EntryRecord& entry,
                           std::span<const std::string_view> endings) {
  for (std::size_t i = 1; i < entry.files.size(); ++i) {
    if (!entry.files[i].looks_like(file_status(directory + "/" + file_name(entry.stem, endings[i]))))
      return false;
  }
  return true;
}

bool looks_unchanged(const Job& job, const std::string& prefix, const DatasetRecord& dataset) {
  return dataset.bin.looks_like(file_status(prefix + ".bin")) &&
         dataset.idx.looks_like(file_status(prefix + ".idx")) &&
         (!job.options.sft || dataset.mask.looks_like(file_status(loss_mask_prefix(prefix) + ".bin"))) &&
         arrays_look_unchanged(job.directory_of(prefix), dataset.entry, kDatasetFiles);
}

template <typename Test>
bool holds_for_all(const Job& job, std::size_t count, const Test& test) {
  if (count == 1) return test(0);
  std::atomic<bool> holds = true;
  run_on_threads(job.options.builder_threads, [&] {
    tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
      if (holds && !test(i)) holds = false;
    });
  });
  return holds;
}

bool can_start(const Job& job, const SetRequest& set, Record& record, StartPolicy policy) {
  const std::vector<std::string>& prefixes = set.list.prefixes;
  if (policy.check_everything || set.mixing == Mixing::kSingle) {
    return arrays_look_unchanged(job.directory_of(set), record.blend, kBlendFiles) &&
           holds_for_all(job, prefixes.size(), [&](std::size_t i) {
             return looks_unchanged(job, prefixes[i], record.datasets[i]);
           });
  }
  for (std::size_t i = 1; i < kBlendFiles.size(); ++i) {
    const std::string path = job.directory_of(set) + "/" + file_name(record.blend.stem, kBlendFiles[i]);
    if (!recognise(path, record.blend.files[i])) return false;
  }
  // The order of an unweighted blend rests on the length of every dataset. Of another blend, the first
  // dataset stands for the facts about tokens, which change in all of them or make the job fail on rank 0.
  const bool rests_on_all = set.mixing == Mixing::kUnweighted && policy.may_build;
  return holds_for_all(
      job, rests_on_all ? prefixes.size() : 1,
      [&](std::size_t i) {  // Equal lengths may hold other tokens, such as another EOD.
        const Stamp before = record.datasets[i].idx;
        return recognise_source(prefixes[i], record.datasets[i]) &&
               (record.datasets[i].idx == before || record.tokens.covers(survey(job, prefixes[i])));
      });
}

[[noreturn]] void refuse_to_build(const std::string& problem) {
  throw Error(std::format(
      "--dataloader-fast-cache-load forbids building, but {}. Run dcp-prepare-cache with the job's flags",
      problem));
}

Record update(const Job& job, const SetRequest& set, StartPolicy policy) {
  // The loader may lack the tokenizer flags that the files were named for. One that may not build needs only
  // the files that it reads.
  std::vector<Names> kept;
  for (const Naming naming : job.namings()) {
    if (!kept.empty() && !policy.may_build) break;
    if (const std::optional<Record> old = read_record(job, set, naming))
      kept.push_back({naming, old->tokenizer_description});
  }
  if (kept.empty() && !policy.may_build) {
    refuse_to_build(
        std::format("{} has no checked cache for {} with these flags", job.directory_of(set), set.name));
  }
  Record record;
  run_on_threads(job.options.builder_threads, [&] {
    CacheUpdate cache(job, std::span(&set, 1), kept);
    const std::vector<std::string> problems = cache.inspect();
    if (!problems.empty() && !policy.may_build) refuse_to_build(problems.front());
    record = std::move(cache.build().front());
  });
  return record;
}

// The files under one release's names may be stale while those under the other's are right.
template <typename Test>
std::optional<Record> find_record(const Job& job, const SetRequest& set, const Test& will_do) {
  for (const Naming naming : job.namings()) {
    if (std::optional<Record> record = read_record(job, set, naming); record && will_do(*record))
      return record;
  }
  return std::nullopt;
}

// Waits for whoever is building, since the record that they leave may do.
template <typename Test>
Record mend(const Job& job, const SetRequest& set, StartPolicy policy, const Test& will_do) {
  using Statuses = std::array<std::optional<FileStatus>, 2>;
  const auto status_of = [&](Naming naming) { return file_status(job.record_path(set, naming)); };
  Statuses rejected;
  for (int round = 0;; ++round) {
    auto locks = policy.may_build ? lock_sets(job, std::span(&set, 1)) : std::list<FileLock>();
    const Statuses status = {status_of(Naming::k0_19), status_of(Naming::kSince0_20)};
    if (status == rejected || round == 3) return update(job, set, policy);
    locks.clear();  // Thousands of ranks may be waiting.
    if (std::optional<Record> record = find_record(job, set, will_do)) return std::move(*record);
    rejected = status;
  }
}

}  // namespace

Record obtain_record(const Job& job, const SetRequest& set, StartPolicy policy) {
  const auto will_do = [&](Record& record) { return can_start(job, set, record, policy); };
  if (std::optional<Record> record = find_record(job, set, will_do)) return std::move(*record);
  const IdxFile first(set.list.prefixes.front());  // A mistyped prefix must not leave a cache folder.
  return mend(job, set, policy, will_do);
}

Record renew_record(const Job& job, const SetRequest& set, std::size_t dataset, StartPolicy policy) {
  return mend(job, set, policy, [&](const Record& record) {
    return looks_unchanged(job, set.list.prefixes[dataset], record.datasets[dataset]);
  });
}

}  // namespace dcp::index
