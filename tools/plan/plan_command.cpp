#include "plan/plan_command.h"

#include <chrono>
#include <format>
#include <print>

#include "common/json_text.h"
#include "common/units.h"
#include "dcp/error.h"
#include "dcp/file.h"
#include "plan/timeline_svg.h"

namespace dcp::tools {
namespace {

// One scheduler's sums over the steps.
struct Tally {
  Scheduler scheduler;
  PlanEstimate estimate = {};
  std::size_t microbatches = 0;
  double seconds = 0;
  std::string failure = {};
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
                     {"plan_seconds", seconds},
                     {"microbatches", std::move(microbatches)}};
  print_json(line);
}

void print_table(const std::vector<Tally>& tallies, const PlanRequest& request, std::size_t samples) {
  const PackingOptions& options = request.packing;
  std::println("{} step{} of {} samples on {} ranks (dp {} x cp {}), {} tokens a rank\n", request.steps,
               request.steps == 1 ? "" : "s", format_count(samples), options.ranks(), options.dp, options.cp,
               format_count(options.max_seqlen_per_dp_cp_rank));
  std::println("  scheduler           micro-batches  padding  estimated efficiency   planning");
  for (const Tally& tally : tallies) {
    std::print("{} {:<18}  ", tally.scheduler == options.scheduler ? '*' : ' ', name_of(tally.scheduler));
    const PlanEstimate& sum = tally.estimate;
    if (!tally.failure.empty()) {
      std::println("no plan: {}", tally.failure);
      continue;
    }
    std::println("{:>13.{}f}  {:>6.2f}%  {:>20.3f}  {:>6.2f} ms", 1.0 * tally.microbatches / request.steps,
                 request.steps == 1 ? 0 : 1, 100.0 * sum.padding_tokens / (sum.tokens + sum.padding_tokens),
                 sum.efficiency(), 1000 * tally.seconds / request.steps);
  }
  std::println("\nEfficiency comes from a cost model. It is not a measured training speed.");
}

}  // namespace

void run_plan(const PlanRequest& request, const Command& command) {
  const Scheduler chosen = request.packing.scheduler;
  const bool draws = !request.svg_path.empty();
  const auto is_drawn = [&](Scheduler scheduler) {
    return draws && (scheduler == chosen || scheduler == Scheduler::kDpBalanced);
  };
  std::vector<Tally> tallies;
  for (const Scheduler scheduler : kSchedulers) {
    if (!request.json || scheduler == chosen || is_drawn(scheduler)) tallies.push_back({scheduler});
  }

  LengthSource source(request.source);
  std::vector<std::int32_t> lengths;
  for (std::int64_t step = request.step; step - request.step < request.steps; ++step) {
    lengths = source.read(step);
    std::vector<Timeline> timelines;
    for (Tally& tally : tallies) {
      PackingOptions options = request.packing;
      options.scheduler = tally.scheduler;
      const auto start = std::chrono::steady_clock::now();
      StepPlan plan;
      try {
        plan = plan_step(lengths, options);
      } catch (const Error& error) {
        tally.failure = std::format("step {}: {}", step, error.what());
        if (tally.scheduler == chosen) throw Error(tally.failure);
        continue;
      }
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      const PlanEstimate expected = estimate(plan, lengths, options);
      tally.estimate += expected;
      tally.microbatches += plan.microbatches.size();
      tally.seconds += seconds;
      if (request.json && tally.scheduler == chosen) print_plan(step, chosen, plan, expected, seconds);
      if (step == request.step && is_drawn(tally.scheduler)) timelines.push_back({options, std::move(plan)});
    }
    if (!timelines.empty()) write_file_atomically(request.svg_path, draw_timelines(timelines, lengths));
  }
  if (!request.json) print_table(tallies, request, lengths.size());
  for (const std::string& warning : source.warnings()) command.warn(warning);
  if (source.samples_cut() > 0) {
    command.warn(
        std::format("cut {} samples to --seq-length {}", source.samples_cut(), request.source.seq_length));
  }
}

}  // namespace dcp::tools
