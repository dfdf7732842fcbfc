#include "tools/plan/plan_flags.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "dcp/error.h"
#include "dcp/torchtitan.h"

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
                                           "--tensor-model-parallel-size"};

template <typename Owner, typename Value>
struct MemberFlag {
  const char* name;
  Value Owner::* member;
  const char* help;
};

constexpr MemberFlag<ModelShape, std::int64_t> kShapeFlags[] = {
    {"--num-layers", &ModelShape::num_layers, "This and the next two are needed without --model-config"},
    {"--hidden-size", &ModelShape::hidden_size, ""},
    {"--num-attention-heads", &ModelShape::num_attention_heads, ""},
    {"--num-query-groups", &ModelShape::num_query_groups, "KV heads (default: one for each head)"},
    {"--kv-channels", &ModelShape::kv_channels, "A head's size"},
    {"--ffn-hidden-size", &ModelShape::ffn_hidden_size,
     "Default: 4 x hidden, or two thirds of that with --swiglu"},
    {"--moe-router-topk", &ModelShape::moe_router_topk, "The experts that a token visits"},
    {"--moe-ffn-hidden-size", &ModelShape::moe_ffn_hidden_size, "Default: --ffn-hidden-size"},
    {"--moe-shared-expert-intermediate-size", &ModelShape::moe_shared_expert_intermediate_size, ""}};

constexpr MemberFlag<CostModel, double> kCoefficientFlags[] = {
    {"--attention-break-even", &CostModel::attention_break_even,
     "The length at which attention costs as much as the matrix work"},
    {"--ring-cost-in-node", &CostModel::ring_cost_in_node, "Of a token received, in tokens of matrix work"},
    {"--ring-cost-across-nodes", &CostModel::ring_cost_across_nodes, "The same in a group that spans nodes"},
    {"--microbatch-overhead", &CostModel::microbatch_overhead, "A micro-batch's fixed cost, in that unit"}};

}  // namespace

PlanFlags::PlanFlags(Command& command) : app_(command.flags()), job_(command) {
  keep_job_flags_that_apply();
  app_.add_option("--lengths", request_.source.lengths_path, "A file with one sample's length a line, or -");
  app_.add_option("--step", request_.step, "The first global batch to plan (default: 0)");
  app_.add_option("--steps", request_.steps, "How many (default: 1)");
  app_.add_flag("--json", request_.json, "Print each step's plan as a line of JSON, in place of the table");
  app_.add_option("--svg", request_.svg_path, "Draw the first step's timelines in this file");
  add_packing_flags();
  add_cost_flags();
}

void PlanFlags::keep_job_flags_that_apply() {
  for (CLI::Option* option : app_.get_options()) {
    const auto is_named = [option](const char* name) { return option->check_name(name); };
    if (std::ranges::none_of(kJobFlagsThatApply, is_named)) app_.remove_option(option);
  }
  app_.get_option("--data-path")->description("A dataset to draw documents from, in place of --lengths");
  app_.get_option("--seq-length")->description("Cut longer samples to this");
  app_.get_option("--global-batch-size")->description("Samples in a step (default: all of --lengths)");
}

void PlanFlags::add_packing_flags() {
  const auto add = [&](const char* name, auto& target, const char* help) {
    return app_.add_option(name, target, help)->group("Packing");
  };
  PackingOptions& packing = request_.packing;
  add("--sequence-packing-scheduler", scheduler_,
      "dp_balanced, best_fit or default_dynamic_cp (the default)");
  app_.add_flag("--dynamic-context-parallel,--hybrid-context-parallel")
      ->description("The same as default_dynamic_cp")
      ->group("Packing");
  add("--max-seqlen-per-dp-cp-rank", packing.max_seqlen_per_dp_cp_rank,
      "Padded tokens on a rank (default: --seq-length over the largest group)");
  add("--min-dynamic-context-parallel-size", packing.min_dynamic_context_parallel_size, "Default: 1");
  add("--microbatch-group-size-per-virtual-pipeline-stage", packing.microbatch_multiple,
      "Make the count of micro-batches a multiple of this (default: 1)");
  app_.add_flag("--sequence-parallel", sequence_parallel_, "Also pad for the tensor-parallel size")
      ->group("Packing");
  CLI::Option* torchtitan =
      add("--torchtitan-config", torchtitan_path_, "Take the parallel degrees from this TOML file");
  add("--world-size", world_size_, "All ranks, for a shard degree of -1")->needs(torchtitan);
}

void PlanFlags::add_cost_flags() {
  const char* heading = "Cost model (default: a dense 8B model on H100s)";
  app_.add_option("--model-config", model_path_, "A Hugging Face config.json, or its folder")->group(heading);
  for (const auto& flag : kShapeFlags)
    app_.add_option(flag.name, shape_.*flag.member, flag.help)->group(heading);
  app_.add_flag("--swiglu", shape_.gated_ffn, "The feed-forward block is gated")->group(heading);
  app_.add_option("--gpus-per-node", gpus_per_node_, "Default: 8")->group(heading);
  for (const auto& flag : kCoefficientFlags) {
    app_.add_option(flag.name, request_.packing.cost.*flag.member, flag.help)->group(heading);
  }
}

bool PlanFlags::given(const char* flag) const { return app_.count(flag) > 0; }

// Flags win over the file.
void PlanFlags::apply_torchtitan(LoaderOptions& job) const {
  TorchtitanConfig config = read_torchtitan_config(torchtitan_path_);
  if (given("--context-parallel-size")) config.cp = job.grid.cp;
  if (given("--tensor-model-parallel-size")) config.tp = job.grid.tp;
  job.grid.cp = config.cp;
  job.grid.tp = config.tp;
  if (!given("--data-parallel-size")) job.grid.dp = config.data_parallel_size(world_size_);
}

CostModel PlanFlags::cost_model(int tensor_parallel_size) const {
  ModelShape shape = kDefaultModelShape;
  if (given("--model-config")) {
    shape = read_model_shape(model_path_);
  } else if (shape_.gated_ffn ||
             std::ranges::any_of(kShapeFlags, [&](const auto& flag) { return given(flag.name); })) {
    shape = {};
  }
  for (const auto& flag : kShapeFlags) {
    if (given(flag.name)) shape.*flag.member = shape_.*flag.member;
  }
  shape.gated_ffn |= shape_.gated_ffn;
  CostModel cost = cost_model_for(shape, tensor_parallel_size, gpus_per_node_);
  for (const auto& flag : kCoefficientFlags) {
    if (given(flag.name)) cost.*flag.member = request_.packing.cost.*flag.member;
  }
  return cost;
}

PlanRequest PlanFlags::request() const {
  LoaderOptions job = job_.options();
  if (given("--torchtitan-config")) apply_torchtitan(job);
  const DataOptions& data = job.data;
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

  PackingOptions& packing = request.packing;
  if (given("--sequence-packing-scheduler")) packing.scheduler = scheduler_named(scheduler_);
  const bool dynamic = packing.scheduler == Scheduler::kDefaultDynamicCp;
  if (given("--dynamic-context-parallel") && !dynamic) {
    throw UsageError("--dynamic-context-parallel contradicts --sequence-packing-scheduler " + scheduler_);
  }
  packing.dp = job.grid.dp;
  packing.cp = job.grid.cp;
  // torchtitan's tensor parallelism always splits the sequence too.
  if (sequence_parallel_ || given("--torchtitan-config")) packing.sequence_parallel_size = job.grid.tp;
  if (!given("--max-seqlen-per-dp-cp-rank")) {
    if (data.seq_length == 0) throw UsageError("give --max-seqlen-per-dp-cp-rank or --seq-length");
    const std::int64_t ranks = std::int64_t{packing.cp} * (dynamic ? packing.dp : 1);
    packing.max_seqlen_per_dp_cp_rank = static_cast<std::int32_t>((data.seq_length + ranks - 1) / ranks);
  }
  packing.cost = cost_model(job.grid.tp);
  check_options(packing);
  return request;
}

}  // namespace dcp::tools
