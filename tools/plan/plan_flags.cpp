#include "plan/plan_flags.h"

#include <CLI/CLI.hpp>
#include <format>
#include <utility>

#include "dcp/error.h"

namespace dcp::tools {
namespace {

constexpr std::int64_t kLargestBatch = 100'000'000;

}  // namespace

PlanFlags::PlanFlags(Command& command) : app_(command.flags()), job_(command, JobFlags::Serves::kAllRanks) {
  command.ignore_flag("--reset-attention-mask");  // A plan has no masks.
  app_.add_option("--lengths", request_.source.lengths_path, "A file with one sample's length a line, or -");
  app_.add_option("--step", request_.step, "The first global batch to plan (default: 0)");
  app_.add_option("--steps", request_.steps, "How many (default: 1)");
  app_.add_flag("--json", request_.json, "Print each step's plan as a line of JSON, in place of the table");
  app_.add_option("--svg", request_.svg_path, "Draw the first step's timelines in this file");
  app_.add_option("--fit", times_path_,
                  "Fit the cost model to the timed packs in this file, or -, and plan nothing")
      ->excludes("--lengths", "--data-path", "--step", "--steps", "--svg");
}

bool PlanFlags::given(const char* flag) const { return app_.count(flag) > 0; }

std::optional<FitRequest> PlanFlags::fit_request() const {
  if (!given("--fit")) return std::nullopt;
  const CostModel initial = job_.packing().cost_model(job_.options().grid.sizes().tp);
  return FitRequest{times_path_, initial, request_.json};
}

PlanRequest PlanFlags::request() const {
  LoaderOptions job = job_.options();
  DataOptions& data = job.data;
  const bool names_data = given("--data-path") || given("--data-args-path") || given("--train-data-path") ||
                          given("--per-split-data-args-path") || given("--data-file-list");
  if (given("--lengths") == names_data) throw UsageError("give either --lengths or --data-path");
  if (request_.step < 0 || request_.steps < 1) throw UsageError("--step counts from 0, and --steps from 1");
  const bool is_chosen = job.sequence_packing_scheduler.has_value();
  const Scheduler scheduler = job.sequence_packing_scheduler.value_or(Scheduler::kDefaultDynamicCp);

  PlanRequest request = request_;
  if (names_data) {
    data.use_varlen_dataset |= !data.sft;
    // The schedulers are compared on the same samples, so best_fit too packs one step at a time here.
    job.sequence_packing_scheduler = scheduler == Scheduler::kBestFit ? Scheduler::kDpBalanced : scheduler;
    request.source.job = job;
  } else {
    // A torchtitan file's sizes count rows of one length, not the samples here.
    if (given("--global-batch-size")) request.source.global_batch_size = data.global_batch_size;
    data.seq_length = request.source.seq_length = given("--seq-length") ? data.seq_length : 0;
  }
  if (given("--global-batch-size") &&
      (data.global_batch_size < 1 || data.global_batch_size > kLargestBatch)) {
    throw UsageError(std::format("give a --global-batch-size from 1 to {}", kLargestBatch));
  }
  if (given("--seq-length") && (data.seq_length < 1 || !std::in_range<std::int32_t>(data.seq_length))) {
    throw UsageError("--seq-length must be from 1 to 2147483647");
  }
  if (!job.max_seqlen_per_dp_cp_rank && data.seq_length == 0)
    throw UsageError("give --max-seqlen-per-dp-cp-rank or --seq-length");
  // Where no scheduler was chosen, all are compared in packs that all can use.
  request.packing = job.packing_for(is_chosen ? scheduler : Scheduler::kDpBalanced);
  request.packing.scheduler = scheduler;
  request.packing.cost = job_.packing().cost_model(job.grid.sizes().tp);
  check_options(request.packing);
  return request;
}

}  // namespace dcp::tools
