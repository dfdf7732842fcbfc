#include "cache/warm_start.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <ranges>

#include "cache/cache_update.h"
#include "cache/resources.h"
#include "cache/set_lock.h"
#include "dcp/error.h"

namespace dcp::index {
namespace {

// The most datasets that every rank checks at the start. Where building is forbidden, rank 0 stops the job if
// the cache is stale, so the others can check less.
std::size_t max_checked_by_all(StartPolicy policy) { return policy.may_build ? 256 : 16; }

// A check of one file against its stamp.
using FileCheck = bool(const std::string& path, Stamp& stamp, StampOf* method);

bool has_size_and_time(const std::string& path, Stamp& stamp, StampOf*) {
  return stamp.confirm(file_status(path));
}

// The description is for Megatron, so a loader does not spend a file operation on it.
bool arrays_pass(FileCheck* check, const std::string& directory, EntryRecord& entry,
                 std::span<const std::string_view> endings) {
  for (std::size_t i = 1; i < entry.files.size(); ++i) {
    if (!check(directory + "/" + file_name(entry.stem, endings[i]), entry.files[i], stamp_of)) return false;
  }
  return true;
}

bool source_passes(FileCheck* check, const std::string& location, SourceStamps& stamps) {
  return check(location + ".idx", stamps.idx, stamp_of) &&
         check(location + ".bin", stamps.bin, sampled_stamp_of) &&
         (stamps.mask.hash.empty() || check(loss_mask_prefix(location) + ".bin", stamps.mask, stamp_of));
}

template <typename Test>
bool holds_for_all(const Job& job, std::size_t count, const Test& test) {
  if (count <= 16) return std::ranges::all_of(std::views::iota(std::size_t{0}, count), test);
  std::atomic<bool> holds = true;
  run_on_threads(job.options.builder_threads, [&] {
    tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
      if (holds && !test(i)) holds = false;
    });
  });
  return holds;
}

// The checks that a rank can make of a record. Each may update the record's stamps.
class RecordCheck {
 public:
  RecordCheck(const Job& job, const SetRequest& set, StartPolicy policy)
      : job_(job), set_(set), policy_(policy), count_(set.list.prefixes.size()) {}

  bool is_large() const { return count_ > max_checked_by_all(policy_); }

  bool passes(Record& record) const {
    if (policy_.is_first_rank || set_.mixing == Mixing::kSingle) return is_current(record);
    return (is_large() && passes_sample(record)) || has_same_contents(record);
  }

  // For the other ranks of a large blend. The first dataset stands for the rest, unless there are no weights:
  // then the order rests on the length of every dataset.
  bool passes_sample(Record& record) const {
    const bool rests_on_all = set_.mixing == Mixing::kUnweighted && policy_.may_build;
    return blend_passes(recognise, record) && source_is_current(0, record.datasets.front()) &&
           (!rests_on_all || holds_for_all(job_, count_, [&](std::size_t i) {
             return record.datasets[i].idx.confirm(file_status(location_of(i) + ".idx"));
           }));
  }

 private:
  std::string location_of(std::size_t i) const { return job_.start.resolve(set_.list.prefixes[i]); }

  bool blend_passes(FileCheck* check, Record& record) const {
    return arrays_pass(check, job_.directory_of(set_), record.blend, kBlendFiles);
  }

  bool entry_passes(FileCheck* check, std::size_t i, DatasetRecord& dataset) const {
    return arrays_pass(check, job_.directory_of(set_.list.prefixes[i]), dataset.entry, kDatasetFiles);
  }

  bool source_is_current(std::size_t i, SourceStamps& stamps) const {
    if (!source_passes(has_size_and_time, location_of(i), stamps)) return false;
    // In a large blend, only rank 0 looks for checksums that were added since, and only at the first dataset.
    // The others are found when their dataset is first read.
    const bool looks_for_added = !is_large() || (policy_.is_first_rank && i == 0);
    if (!looks_for_added && stamps.checksums.hash.empty()) return true;
    SourceStamps now = stamps;
    now.find_checksums(location_of(i));
    return now == stamps;
  }

  // Whether the stored record needs no update.
  bool is_current(Record& record) const {
    return blend_passes(has_size_and_time, record) && holds_for_all(job_, count_, [&](std::size_t i) {
             return source_is_current(i, record.datasets[i]) &&
                    entry_passes(has_size_and_time, i, record.datasets[i]);
           });
  }

  // Whether the record is right but for times, and for checksums that were added or removed.
  bool has_same_contents(Record& record) const {
    return blend_passes(recognise, record) && holds_for_all(job_, count_, [&](std::size_t i) {
             SourceStamps& stamps = record.datasets[i];
             const SourceStamps before = stamps;
             if (!source_passes(recognise, location_of(i), stamps)) return false;
             stamps.find_checksums(location_of(i));
             // Equal lengths may hold other tokens, such as another EOD.
             return (stamps == before ||
                     (stamps.is_same_data(before) &&
                      record.tokens.covers(examine_source(job_, set_.list.prefixes[i])))) &&
                    entry_passes(recognise, i, record.datasets[i]);
           });
  }

  const Job& job_;
  const SetRequest& set_;
  const StartPolicy policy_;
  const std::size_t count_;
};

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
Record repair(const Job& job, const SetRequest& set, StartPolicy policy, const Test& will_do) {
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

// Whether a rank that pinned `old` can read the dataset as it is `now`.
bool still_serves(const DatasetRecord& old, const DatasetRecord& now) {
  return old.is_same_data(now) &&
         (old.checksums.hash.empty() ? old.bin == now.bin : !now.checksums.hash.empty()) &&
         (old.mask_checksums.hash.empty() || !now.mask_checksums.hash.empty());
}

// Ranks do not talk to each other. If the others may have started on a stale record, they would fail only
// when they reach the dataset that changed, perhaps days later. So rank 0 stops the job now.
void check_other_ranks(const SetRequest& set, const Record& old, const Record& now) {
  for (const auto& [prefix, before, after] : std::views::zip(set.list.prefixes, old.datasets, now.datasets)) {
    if (still_serves(before, after)) continue;
    throw Error(std::format(
        "{}: it changed after the index cache was prepared. In a blend of {} datasets only rank 0 checks "
        "them "
        "all, so other ranks may have started on the stale cache. The {} cache is now up to date. Run "
        "dcp-prepare-cache for the other splits, and start the job again",
        prefix, set.list.prefixes.size(), set.name));
  }
}

Record obtain_record(const Job& job, const SetRequest& set, StartPolicy policy) {
  const RecordCheck check(job, set, policy);
  const bool answers_for_others = policy.is_first_rank && policy.has_other_ranks && check.is_large();
  std::optional<Record> taken_by_others;
  const auto will_do = [&](Record& record) {
    const bool passes = check.passes(record);
    if (!passes && answers_for_others && !taken_by_others && check.passes_sample(record))
      taken_by_others = record;
    return passes;
  };
  std::optional<Record> record = find_record(job, set, will_do);
  if (!record) {
    // A mistyped prefix must not leave a cache folder.
    const IdxFile first(job.start.resolve(set.list.prefixes.front()));
    record = repair(job, set, policy, will_do);
  }
  if (taken_by_others) check_other_ranks(set, *taken_by_others, *record);
  return std::move(*record);
}

// Every phase has the same datasets, with indices of its own.
Record record_of_phase(const Job& job, const SetRequest& set, StartPolicy policy, const Record& pinned) {
  const auto first_changed = [&](const Record& record) {
    return std::ranges::mismatch(record.datasets, pinned.datasets, &SourceStamps::is_same_data).in1;
  };
  const RecordCheck check(job, set, policy);
  const auto will_do = [&](Record& record) {
    return check.passes(record) && first_changed(record) == record.datasets.end();
  };
  std::optional<Record> found = find_record(job, set, will_do);
  Record record = found ? std::move(*found) : repair(job, set, policy, will_do);
  if (const auto changed = first_changed(record); changed != record.datasets.end()) {
    throw Error(std::format(
        "{}: the dataset changed while the job was reading it. Restore it, or start a new job for {}",
        set.list.prefixes[changed - record.datasets.cbegin()], set.name));
  }
  for (auto&& [dataset, source] : std::views::zip(record.datasets, pinned.datasets))
    static_cast<SourceStamps&>(dataset) = source;
  record.tokens = pinned.tokens;
  return record;
}

[[noreturn]] void fail_other_request(const DataOptions& options) {
  const std::string list = options.data_args_path + options.per_split_data_args_path + options.data_file_list;
  if (list.empty()) throw UsageError("the pin was taken with other data options; give the same ones");
  throw Error(list + ": the list changed while the job was reading it. Restore it, or start the job again");
}

}  // namespace

Pin pin_set(const Job& job, const SetRequest& set, StartPolicy policy) {
  const auto time = std::chrono::system_clock::now();
  return {job.start, time, job.record_name(set), obtain_record(job, set, policy)};
}

Pin pin_set(const Job& job, const SetRequest& set, StartPolicy policy, const Pin& earlier) {
  const auto is_pinned = [&](const SetRequest& other) {
    return other.split == set.split && job.record_name(other) == earlier.record_name &&
           other.list.prefixes.size() == earlier.record.datasets.size();
  };
  if (is_pinned(set)) return earlier;
  if (set.split != Split::kTrain || std::ranges::none_of(job.sets, is_pinned))
    fail_other_request(job.options);
  return pin_later_phase(job, set, policy, earlier);
}

Pin pin_later_phase(const Job& job, const SetRequest& set, StartPolicy policy, const Pin& earlier) {
  return {earlier.start, earlier.time, job.record_name(set),
          record_of_phase(job, set, policy, earlier.record)};
}

}  // namespace dcp::index
