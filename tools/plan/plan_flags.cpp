#include "tools/plan/plan_flags.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "dcp/error.h"

namespace dcp::tools {
namespace {

constexpr std::int64_t kLargestBatch = 100'000'000;

constexpr std::array kJobFlagsThatApply = {"--help",
                                           "--version",
                                           "--ignore-unknown",
                                           "--data-path",
                                           "--seq-length",
                                           "--seed",
                                           "--global-batch-size",
                                           "--data-parallel-size",
                                           "--context-parallel-size",
                                           "--tensor-model-parallel-size",
                                           "--train-config",
                                           "--world-size",
                                           "--pipeline-model-parallel-size",
                                           "--num-layers-per-virtual-pipeline-stage",
                                           "--num-virtual-stages-per-pipeline-rank"};

}  // namespace

PlanFlags::PlanFlags(Command& command) : app_(command.flags()), job_(command) {
  keep_job_flags_that_apply();
  app_.add_option("--lengths", request_.source.lengths_path, "A file with one sample's length a line, or -");
  app_.add_option("--step", request_.step, "The first global batch to plan (default: 0)");
  app_.add_option("--steps", request_.steps, "How many (default: 1)");
  app_.add_flag("--json", request_.json, "Print each step's plan as a line of JSON, in place of the table");
  app_.add_option("--svg", request_.svg_path, "Draw the first step's timelines in this file");
}

void PlanFlags::keep_job_flags_that_apply() {
  for (CLI::Option* option : app_.get_options()) {
    const auto is_named = [option](const char* name) { return option->check_name(name); };
    const bool packs =
        option->get_group() == PackingFlags::kHeading || option->get_group() == PackingFlags::kCostHeading;
    if (!packs && std::ranges::none_of(kJobFlagsThatApply, is_named)) app_.remove_option(option);
  }
  app_.get_option("--data-path")->description("A dataset to draw documents from, in place of --lengths");
  app_.get_option("--seq-length")->description("Cut longer samples to this");
  app_.get_option("--global-batch-size")->description("Samples in a step (default: all of --lengths)");
}

bool PlanFlags::given(const char* flag) const { return app_.count(flag) > 0; }

PlanRequest PlanFlags::request() const {
  const LoaderOptions job = job_.options();
  DataOptions data = job.data;
  // A torchtitan file's batch sizes count rows of one length, not the samples here.
  if (!given("--global-batch-size")) data.global_batch_size = 0;
  if (!given("--seq-length")) data.seq_length = 0;
  if (given("--lengths") == given("--data-path")) throw UsageError("give either --lengths or --data-path");
  if (data.data_path.size() > 1) throw UsageError("--data-path takes one dataset's prefix here, not a blend");
  if ((given("--data-path") || given("--global-batch-size")) &&
      (data.global_batch_size < 1 || data.global_batch_size > kLargestBatch)) {
    throw UsageError(fmt::format("give a --global-batch-size from 1 to {}", kLargestBatch));
  }
  if (given("--seq-length") && (data.seq_length < 1 || !std::in_range<std::int32_t>(data.seq_length))) {
    throw UsageError("--seq-length must be from 1 to 2147483647");
  }
  if (request_.step < 0 || request_.steps < 1) throw UsageError("--step counts from 0, and --steps from 1");

  PlanRequest request = request_;
  if (!data.data_path.empty()) request.source.dataset_prefix = data.data_path.front();
  request.source.global_batch_size = data.global_batch_size;
  request.source.seq_length = data.seq_length;
  request.source.seed = data.seed;

  if (!job.max_seqlen_per_dp_cp_rank && data.seq_length == 0)
    throw UsageError("give --max-seqlen-per-dp-cp-rank or --seq-length");
  request.packing = job.packing_for(job.sequence_packing_scheduler.value_or(Scheduler::kDefaultDynamicCp));
  request.packing.cost = job_.packing().cost_model(job.grid.sizes().tp);
  check_options(request.packing);
  return request;
}

}  // namespace dcp::tools
