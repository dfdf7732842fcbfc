#include <chrono>
#include <format>
#include <print>

#include "common/command.h"
#include "common/json_text.h"
#include "common/units.h"
#include "dcp/config/resolve.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "plan/fit_command.h"
#include "plan/length_source.h"
#include "plan/timeline_svg.h"

namespace dcp::tools {
namespace {

// One scheduler's sums over the steps.
struct SchedulerTotals {
  Scheduler scheduler;
  bool ignores_pipeline = false;  // This row shows what planning for the pipeline gains.
  PlanEstimate estimate = {};
  std::size_t microbatches = 0;
  double seconds = 0;
  std::string failure = {};

  bool is(Scheduler other) const { return scheduler == other && !ignores_pipeline; }
};

void print_plan(std::int64_t step, Scheduler scheduler, const StepPlan& plan, const PlanEstimate& expected,
                double seconds) {
  Json microbatches = Json::array();
  for (const std::vector<PlanGroup>& groups : plan.microbatches) {
    Json& list = microbatches.emplace_back(Json::array());
    for (const PlanGroup& group : groups) {
      list.push_back({{"first_rank", group.first_rank},
                      {"cp_size", group.cp_size},
                      {"samples", group.samples},
                      {"padded_lengths", group.padded_lengths}});
    }
  }
  const Json line = {{"step", step},
                     {"scheduler", name_of(scheduler)},
                     {"tokens", expected.tokens},
                     {"padding_tokens", expected.padding_tokens},
                     {"estimated_efficiency", expected.efficiency()},
                     {"pipeline_bubble", expected.bubble()},
                     {"plan_seconds", seconds},
                     {"microbatches", std::move(microbatches)}};
  print_json(line);
}

std::string describe(const PipelineOptions& pipeline) {
  if (pipeline.stages == 1) return "";
  return std::format(
      ", {} pipeline stages ({})", pipeline.stages,
      pipeline.virtual_stages == 1 ? "1F1B" : std::format("interleaved x {}", pipeline.virtual_stages));
}

void print_table(const std::vector<SchedulerTotals>& all_totals, const config::PlanSettings& request,
                 const PackingOptions& options, std::size_t samples) {
  std::println("{} step{} of {} samples on {} ranks (dp {} x cp {}), {} tokens a rank{}\n", request.steps,
               request.steps == 1 ? "" : "s", format_count(samples), options.ranks(), options.dp, options.cp,
               format_count(options.max_seqlen_per_dp_cp_rank), describe(options.pipeline));
  const bool has_pipeline = options.pipeline.stages > 1;
  std::println("  scheduler           micro-batches  padding{}  estimated efficiency   planning",
               has_pipeline ? "  bubble" : "");
  for (const SchedulerTotals& totals : all_totals) {
    std::print("{} {:<18}  ", totals.is(options.scheduler) ? '*' : ' ',
               totals.ignores_pipeline ? "  ignoring stages" : name_of(totals.scheduler));
    const PlanEstimate& sum = totals.estimate;
    if (!totals.failure.empty()) {
      std::println("no plan: {}", totals.failure);
      continue;
    }
    std::println("{:>13.{}f}  {:>6.2f}%{}  {:>20.3f}  {:>6.2f} ms", 1.0 * totals.microbatches / request.steps,
                 request.steps == 1 ? 0 : 1, 100.0 * sum.padding_tokens / (sum.tokens + sum.padding_tokens),
                 has_pipeline ? std::format("  {:>5.1f}%", 100 * sum.bubble()) : "", sum.efficiency(),
                 1000 * totals.seconds / request.steps);
  }
  std::println(
      "\nThe * marks the selected scheduler. To get these plans in a job, give it "
      "--max-seqlen-per-dp-cp-rank {}.",
      options.max_seqlen_per_dp_cp_rank);
  if (has_pipeline)
    std::println(
        "The bubble is the part of a simulated step in which a pipeline stage waits for the others.");
  std::println("Efficiency comes from a cost model. It is not a measured training speed.");
}

}  // namespace

void plan_main(const config::Settings& settings) {
  if (settings.given("--fit")) return run_fit(settings);
  const config::PlanSettings& request = settings.plan;
  const config::PlanOptions resolved = config::resolve_plan(settings);
  const Scheduler chosen = resolved.packing.scheduler;
  const bool draws = !request.svg_path.empty();
  const auto is_drawn = [&](Scheduler scheduler) {
    return draws && (scheduler == chosen || scheduler == Scheduler::kDpBalanced);
  };
  std::vector<SchedulerTotals> all_totals;
  for (const Scheduler scheduler : kSchedulers) {
    if (!settings.json || scheduler == chosen || is_drawn(scheduler)) all_totals.push_back({scheduler});
  }
  if (!settings.json && resolved.packing.pipeline.stages > 1)
    all_totals.push_back({.scheduler = Scheduler::kDefaultDynamicCp, .ignores_pipeline = true});

  LengthSource source(resolved.lengths);
  std::vector<std::int32_t> lengths;
  for (std::int64_t step = request.step; step - request.step < request.steps; ++step) {
    lengths = source.read(step);
    std::vector<Timeline> timelines;
    for (SchedulerTotals& totals : all_totals) {
      if (!totals.failure.empty()) continue;  // The table names the first step that has no plan.
      PackingOptions options = resolved.packing;
      options.scheduler = totals.scheduler;
      PackingOptions planning = options;
      if (totals.ignores_pipeline) planning.pipeline = {};
      const auto start = std::chrono::steady_clock::now();
      StepPlan plan;
      try {
        plan = plan_step(lengths, planning);
      } catch (const Error& error) {
        totals.failure = std::format("step {}: {}", step, error.what());
        if (totals.is(chosen)) throw Error(totals.failure);
        continue;
      }
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      const PlanEstimate expected = estimate(plan, lengths, options);
      totals.estimate += expected;
      totals.microbatches += plan.microbatches.size();
      totals.seconds += seconds;
      if (settings.json && totals.is(chosen)) print_plan(step, chosen, plan, expected, seconds);
      if (step == request.step && is_drawn(totals.scheduler) && !totals.ignores_pipeline)
        timelines.push_back({options, std::move(plan)});
    }
    if (!timelines.empty()) write_file_atomically(request.svg_path, draw_timelines(timelines, lengths));
  }
  if (!settings.json) print_table(all_totals, request, resolved.packing, lengths.size());
  for (const std::string& warning : source.warnings()) warn(settings, warning);
  if (source.samples_cut() > 0) {
    warn(settings,
         std::format("cut {} samples to --seq-length {}", source.samples_cut(), resolved.lengths.seq_length));
  }
}

}  // namespace dcp::tools
