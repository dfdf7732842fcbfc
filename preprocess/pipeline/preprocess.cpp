#include "dcp/preprocess.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <deque>
#include <format>

#include "dcp/internal/work_path.h"
#include "pipeline/output/join_parts.h"
#include "pipeline/output/outputs.h"
#include "pipeline/output/part_origins.h"
#include "pipeline/output/rejects.h"
#include "pipeline/output/shared_parts.h"
#include "pipeline/output/work_folder.h"
#include "pipeline/pipeline.h"

namespace dcp {
namespace {

using Outcome = PreprocessReport::Outcome;

// One process's go at a job. A lone process holds the leases of the outputs throughout. Tasks hold only those
// of their parts, and whichever finds all the parts finished takes the outputs and publishes.
class Run {
 public:
  Run(const Job& job, PreprocessReport& report)
      : job_(job), report_(report), workers_(job), meter_(job.options, report) {
    report.workers = workers_.count();
    if (workers_.count() == workers_.wanted_count()) return;
    report.notes.push_back(std::format(
        "running {} of {} workers, because of a limit on threads or memory (see ulimit -u and ulimit -v)",
        workers_.count(), workers_.wanted_count()));
  }

  Outcome alone() {
    // Checked before the lease too, so that a finished job in a read-only folder is still up to date.
    const auto is_done = [&] {
      return !job_.options.overwrite && find_outputs(job_, report_) &&
             (report_.skipped_records == 0 || job_.options.skip_bad_records);
    };
    if (!has_leftovers(job_) && is_done()) return Outcome::kUpToDate;
    lease_outputs();
    if (is_done()) {
      tidy();
      return Outcome::kUpToDate;
    }
    check_may_replace(job_);
    check_can_upload(sidecar_directory(job_.prefixes[0]));
    remove_other_jobs(job_, /*has_published=*/false);
    try {
      agree(1);
      const std::vector<int> parts = parts_from(0, plan_.parts());
      is_sealed() ? meter_.add_done(report_.progress.total_bytes, /*resumed=*/true)
                  : fill(parts, /*yield=*/false);
      publish();
    } catch (...) {
      remove_work_unless_resumable(job_, plan_);
      throw;
    }
    return Outcome::kWritten;
  }

  Outcome as_task(const Task& task) {
    // Even with --overwrite: a task that starts late must not begin the finished job again.
    if (is_published()) {
      if (job_.options.overwrite) {
        report_.notes.push_back(
            "--overwrite was ignored, since tasks never redo a finished job. To redo it, delete " +
            job_.as_typed(report_.datasets[0].prefix) + (job_.options.merge ? ".idx" : ""));
      }
      if (has_leftovers(job_)) tidy_unless_held();
      return Outcome::kUpToDate;
    }
    check_may_replace(job_);
    check_can_upload(sidecar_directory(job_.prefixes[0]));
    agree(task.count);
    if (task.index && task.count == plan_.tasks) {
      fill(parts_from(*task.index * plan_.lanes, plan_.lanes), /*yield=*/false);
    } else {
      fill(parts_from(0, plan_.parts()), /*yield=*/true);
      while (!parts_in_doubt_.empty()) {
        pause();
        fill(std::exchange(parts_in_doubt_, {}), /*yield=*/true);
      }
    }
    if (list_directory(job_.work_root()).size() > 1) {
      report_.notes.push_back(
          job_.work_root() +
          " holds another job too. All tasks must have the same settings, and see the inputs "
          "with the same paths, sizes and times");
    }
    const Outcome outcome = publish_if_last();
    // The parts are in object storage now, and this task's folder is its own.
    if (job_.shares_parts() && task.index) remove_work(job_);
    return outcome;
  }

  std::uint64_t ignored_token_count() const { return workers_.ignored_token_count(); }

 private:
  Outcome publish_if_last() {
    find_unfinished_tasks();
    if (report_.unfinished_tasks.empty() && !lease_outputs_or_leave()) return Outcome::kShareDone;
    if (is_published()) {  // Another task was quicker.
      report_.unfinished_tasks.clear();
      return Outcome::kWritten;
    }
    if (!report_.unfinished_tasks.empty()) return Outcome::kShareDone;
    try {
      check_may_replace(job_);
      if (job_.shares_parts()) fetch_shared_parts(job_);
      publish();
    } catch (const Error&) {
      // Leases do not reach across object storage, so another task may have published and removed the parts.
      if (!job_.shares_parts() || !is_published()) throw;
    }
    return Outcome::kWritten;
  }

  void lease_outputs() {
    std::vector<std::string> prefixes = job_.prefixes;
    std::ranges::sort(prefixes);  // Of two jobs that start at once, one gets them all.
    for (const std::string& prefix : prefixes)
      leases_.emplace_back(work_path(sidecar_directory(prefix)), job_.id);
  }

  // Returns false if a living process of this job has them. One that may be dead is watched until it renews
  // its lease or loses it, since otherwise every task could succeed and none publish.
  bool lease_outputs_or_leave() {
    for (;; pause()) {
      try {
        lease_outputs();
        return true;
      } catch (const LeaseHeld& held) {
        leases_.clear();
        if (held.holder.job != job_.id) throw;
        if (watch_.is_seen_alive(held.holder)) return false;
      }
    }
  }

  void pause() const {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    meter_.throw_if_stopped();
  }

  bool is_published() {
    if (!find_outputs(job_, report_)) return false;
    if (report_.skipped_records != 0) check_skipping_allowed(report_.rejects_path);
    return true;
  }

  // Work that another run finished may have skipped what this one must stop at.
  void check_skipping_allowed(const std::string& list) const {
    if (job_.options.skip_bad_records) return;
    throw Error(first_reject(list).value_or(list) +
                ". An earlier run skipped this record. Fix it, or accept that with --on-error skip");
  }

  void agree(int tasks) {
    // The number of shards must not depend on the workers.
    plan_ = agree_on_plan(
        job_, job_.shares_parts()
                  ? shared_plan(job_)
                  : Plan{tasks, job_.options.merge ? choose_lanes(job_.inputs, tasks, workers_.count()) : 1});
  }

  bool is_sealed() const { return job_.options.merge && job_.is_sealed(0); }

  std::vector<int> parts_from(int first, int count) {
    std::vector<int> parts;
    for (int part = first; part < first + count; ++part) {
      parts.push_back(part);
      report_.progress.total_bytes += job_.is_repeatable() ? bytes_of(part) : 0;
    }
    return parts;
  }

  std::uint64_t bytes_of(int part) const {
    std::uint64_t bytes = 0;
    for (const InputSlice& slice : slices_of_part(job_.inputs, part, plan_.parts()))
      bytes += slice.end - slice.begin;
    return bytes;
  }

  // With `yield`, parts that other tasks are working on are left to them.
  void fill(const std::vector<int>& parts, bool yield) {
    const int wanted = std::max(plan_.lanes, choose_lanes(job_.inputs, 1, workers_.count()));
    const int lanes = std::min({wanted, workers_.count(), static_cast<int>(parts.size())});
    std::atomic<std::size_t> next = 0;
    std::once_flag first_failure;
    std::exception_ptr failure;
    const auto run_lane = [&](int) {
      for (std::size_t i = next++; i < parts.size() && !meter_.should_stop(); i = next++) {
        try {
          fill_part(parts[i], lanes, yield);
        } catch (...) {
          std::call_once(first_failure, [&] { failure = std::current_exception(); });
          meter_.abort();
        }
      }
    };
    workers_.run([&] { tbb::parallel_for(0, lanes, run_lane, tbb::simple_partitioner()); });
    if (failure) std::rethrow_exception(failure);
    meter_.throw_if_stopped();
  }

  void fill_part(int part, int lanes, bool yield) {
    // The job's folder goes when another task has published it. A stale answer would let this task reopen,
    // and so cut, a draft that is being joined.
    const auto is_finished = [&] {
      if (job_.shares_parts()) return !file_status(job_.directory()) || is_part_shared(job_, part);
      for (const std::string& folder : {job_.work_root(), job_.directory(), job_.finished_directory()})
        refresh_directory(folder);
      return file_status(job_.finished_marker(part)) || !file_status(job_.directory());
    };
    std::optional<Lease> lease;
    try {
      if (!is_finished()) lease.emplace(job_.part_directory(part), job_.id);
    } catch (const LeaseHeld& held) {
      if (!yield) throw;
      const std::scoped_lock lock(doubt_mutex_);
      if (!watch_.is_seen_alive(held.holder)) parts_in_doubt_.push_back(part);
      return;
    }
    if (!lease || is_finished()) return meter_.add_done(bytes_of(part), /*resumed=*/true);

    if (job_.options.merge || !job_.is_sealed(part)) {
      const std::vector<InputSlice> slices = slices_of_part(job_.inputs, part, plan_.parts());
      PartWriter writer(job_, part, *lease);
      run_pipeline(job_, slices, writer, workers_, meter_, lanes);
      lease->check();
      if (plan_.parts() == 1 && job_.options.merge && !job_.options.task) {  // There is nothing to join.
        const Stopwatch stopwatch(report_.serial_seconds.publishing);
        gather_rejects(job_, {writer.state()});
        check_has_content(job_, {writer.state()});
        writer.flush_origins();
        gather_origins(job_, {writer.state()}, writer.drafts());
        return seal_drafts(job_, writer.drafts(), writer.state(), slices);
      }
      writer.start_checkpoint();
      writer.wait_for_checkpoint();
      if (!job_.options.merge) seal_drafts(job_, writer.drafts(), writer.state(), slices);
    }
    if (!job_.options.merge) stage_shards(job_, part);
    sync_directory(job_.part_directory(part));
    lease->check();
    create_directories(job_.finished_marker(part));
    if (job_.shares_parts()) share_part(job_, part);
  }

  // The markers share a folder, which this task has just changed, so not even NFS lists it from a stale
  // cache.
  void find_unfinished_tasks() {
    const std::vector<std::string> finished =
        job_.shares_parts() ? list_shared_parts(job_) : list_directory(job_.finished_directory());
    std::vector<int>& tasks = report_.unfinished_tasks;
    for (int part = 0; part < plan_.parts(); ++part) {
      if (!std::ranges::binary_search(finished, std::to_string(part))) tasks.push_back(part / plan_.lanes);
    }
    tasks.erase(std::unique(tasks.begin(), tasks.end()), tasks.end());
  }

  void publish() {
    const Stopwatch stopwatch(report_.serial_seconds.publishing);
    const bool is_fresh = !job_.options.task && report_.progress.resumed_bytes == 0;
    if (!is_sealed()) workers_.run([&] { join_parts(job_, plan_, meter_, is_fresh); });
    for (const Lease& lease : leases_) lease.check();
    if (const std::string list = gathered_rejects_path(job_); file_status(list)) check_skipping_allowed(list);
    publish_outputs(job_, report_);
    tidy();
    if (report_.skipped_records != 0) check_skipping_allowed(report_.rejects_path);
  }

  // The last step of publishing, which a later run takes if the publisher was killed before it.
  void tidy() {
    if (report_.skipped_records == 0) remove_file(rejects_path(job_));  // An earlier dataset's.
    if (job_.is_remote()) remove_shared_parts(job_);
    remove_work(job_);
    report_.notes.append_range(remove_other_jobs(job_, /*has_published=*/true));
  }

  void tidy_unless_held() try {
    lease_outputs();
    tidy();
  } catch (const LeaseHeld&) {
    leases_.clear();
  }

  const Job& job_;
  PreprocessReport& report_;
  Workers workers_;
  Meter meter_;
  Plan plan_;
  std::deque<Lease> leases_;
  LeaseWatcher watch_;
  std::mutex doubt_mutex_;
  std::vector<int> parts_in_doubt_;  // Left to holders that may be dead.
};

}  // namespace

PreprocessReport preprocess(const PreprocessOptions& options, const Tokenizer& tokenizer) {
  PreprocessReport report;
  const Job job(options, tokenizer, report.notes);
  report.dtype = job.dtype;
  report.input_files = job.inputs.size();
  if (job.writes_bos()) report.bos_id = tokenizer.info().bos_id;
  if (job.provenance(0).eod_written) report.eod_id = tokenizer.info().eod_id;
  Run run(job, report);
  report.outcome = options.task ? run.as_task(*options.task) : run.alone();
  report.rejects_path = job.as_typed(report.rejects_path);
  for (PreprocessReport::Dataset& dataset : report.datasets) {
    dataset.prefix = job.as_typed(dataset.prefix);
    dataset.data_args_path = job.as_typed(dataset.data_args_path);
  }
  report.notes.append_range(describe_chat_counts(report.chat_counts));
  if (const std::uint64_t count = run.ignored_token_count()) {
    report.notes.push_back(std::to_string(count) +
                           " control token(s) spelt in the messages that this run read were kept as text");
  }
  return report;
}

}  // namespace dcp
