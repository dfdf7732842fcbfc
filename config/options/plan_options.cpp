// The options of dcp-plan.
#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "options/rows.h"

namespace dcp::config {
namespace {

constexpr std::int64_t kMaxPlannedBatchSize = 100'000'000;

bool names_datasets(const Settings& settings) {
  constexpr std::array kSources = {"--data-path", "--data-args-path", "--train-data-path",
                                   "--per-split-data-args-path", "--data-file-list"};
  return std::ranges::any_of(kSources, std::cref(settings.given));
}

}  // namespace

void add_plan_rows(OptionTable& table, Settings& settings) {
  PlanSettings& plan = settings.plan;
  table.group("Planning", kPlanCommand);
  table.add(
      "--lengths FILE", plan.lengths_path,
      "A file with one sample length on each line, or - for standard input. Give either this or a job's "
      "--data-path.");
  table.add("--step", plan.step, "The first step to plan, counted from 0.");
  table.add("--steps", plan.steps, "The number of steps to plan. The table shows their mean.");
  table.add("--svg FILE", plan.svg_path, "Draws each rank's timeline for the first step into this file.");
  table
      .add("--fit FILE", plan.fit_path,
           "Fits the cost model to the measured times of packs in this file, and makes no plan. Give - for "
           "standard input.")
      .excludes({"--lengths", "--data-path", "--step", "--steps", "--svg"});
}

PlanOptions resolve_plan(const Settings& settings) {
  const GivenOptions& given = settings.given;
  LoaderOptions job = resolve_job(settings);
  DataOptions& data = job.data;
  const bool reads_datasets = names_datasets(settings);
  if (given("--lengths") == reads_datasets) throw UsageError("give either --lengths or --data-path");
  if (settings.plan.step < 0 || settings.plan.steps < 1)
    throw UsageError("--step counts from 0, and --steps from 1");
  const bool is_chosen = job.sequence_packing_scheduler.has_value();
  const Scheduler scheduler = job.sequence_packing_scheduler.value_or(Scheduler::kDefaultDynamicCp);

  PlanOptions plan;
  if (reads_datasets) {
    data.use_varlen_dataset |= !data.has_document_samples();
    // The schedulers are compared on the same samples, so here best_fit also packs one step at a time.
    job.sequence_packing_scheduler = scheduler == Scheduler::kBestFit ? Scheduler::kDpBalanced : scheduler;
    plan.lengths.job = job;
  } else {
    plan.lengths.lengths_path = settings.plan.lengths_path;
    // The sizes in a torchtitan file count fixed-length rows, so only flags say how to read a file of
    // lengths.
    if (given("--global-batch-size")) plan.lengths.global_batch_size = data.global_batch_size;
    data.seq_length = plan.lengths.seq_length = given("--seq-length") ? data.seq_length : 0;
  }
  if (given("--global-batch-size") &&
      (data.global_batch_size < 1 || data.global_batch_size > kMaxPlannedBatchSize))
    throw UsageError(std::format("give a --global-batch-size from 1 to {}", kMaxPlannedBatchSize));
  if (given("--seq-length") && (data.seq_length < 1 || !std::in_range<std::int32_t>(data.seq_length)))
    throw UsageError("--seq-length must be from 1 to 2147483647");
  if (!job.max_seqlen_per_dp_cp_rank && data.seq_length == 0)
    throw UsageError("give --max-seqlen-per-dp-cp-rank or --seq-length");
  // If the user chose no scheduler, the packs get a size that every scheduler can use.
  plan.packing = job.packing_for(is_chosen ? scheduler : Scheduler::kDpBalanced);
  plan.packing.scheduler = scheduler;
  plan.packing.cost = resolve_cost_model(settings, job.grid.sizes().tp);
  check_options(plan.packing);
  return plan;
}

}  // namespace dcp::config
