#include "order/plan.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "continuation/continued_order.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "job/weights.h"

namespace dcp::index {
namespace {

std::int64_t rounded_up(double value) { return static_cast<std::int64_t>(std::ceil(value)); }

void check_has_tokens(const Job& job, const SetRequest& set, const Source& source) {
  const SplitPart& part = source.part(set.split);
  const bool one_epoch = set.mixing == Mixing::kUnweighted || !set.samples;
  const std::int64_t needed = one_epoch ? job.kind().min_tokens(job, set) : 1;
  if (part.tokens >= needed) return;
  const std::string amount = part.tokens <= 0
                                 ? "no tokens"
                                 : std::format("{} tokens, fewer than one sample's {}", part.tokens, needed);
  const std::string remedy =
      job.split_rule.divides()
          ? std::format("Give the split more with --split (now {}), or 0 to go without it",
                        job.split_rule.text())
          : "Leave the dataset out";
  throw Error(std::format("{}: the {} split gets {} of its {} sequences, with {}. {}", source.prefix,
                          name_of(set.split), part.sequences, source.layout.sequences, amount, remedy));
}

std::vector<double> given_shares(const SetRequest& set) {
  if (set.mixing == Mixing::kWeighted) return normalized(set.list.weights);
  if (set.mixing != Mixing::kCorpora) return std::vector<double>(set.list.prefixes.size(), 1.0);
  std::vector<double> shares = set.list.weights;
  normalized(shares);  // Checks that they add up.
  const double sum = std::ranges::fold_left(shares, 0.0, std::plus());
  for (double& share : shares) share /= sum;
  return shares;
}

std::int64_t draws_of(const SetRequest& set, std::int64_t samples, double share) {
  const double exact = static_cast<double>(samples) * share;
  return rounded_up(set.mixing == Mixing::kCorpora ? exact * 1.005 : exact);
}

// Samples that belong together are drawn together.
std::int64_t member_draws(const Job& job, const SetRequest& set, double share) {
  const int group = job.samples_per_group();
  return group * draws_of(set, (set.samples.value_or(0) + group - 1) / group, share);
}

// The samples that Megatron builds a dataset's indices for. Nothing means one epoch.
std::optional<std::int64_t> samples_to_index(const Job& job, const SetRequest& set, double share) {
  const std::int64_t draws = member_draws(job, set, share);
  if (set.mixing == Mixing::kWeighted)
    return rounded_up(static_cast<double>(draws) * (1 + job.options.mid_level_dataset_surplus));
  return set.mixing != Mixing::kUnweighted && set.samples ? std::optional(draws) : std::nullopt;
}

DatasetPlan plan_member(const Job& job, const SetRequest& set, const Source& source, double share,
                        DatasetPlanner& planner) {
  const std::int64_t draws = member_draws(job, set, share);
  const std::optional<std::int64_t> samples = samples_to_index(job, set, share);
  DatasetPlan plan = planner.plan(set, source, samples);
  plan.source = &source;
  plan.seed = static_cast<std::uint32_t>(job.options.seed);
  plan.planned_draws = samples ? draws : plan.samples;
  plan.samples_requested = samples;
  return plan;
}

void plan_continuation(const Job& job, const SetRequest& set, double share, const SourceHistory& history,
                       DatasetPlan& plan) {
  plan.continued = job.kind().continue_order(plan, history, SampleLayout::of(job.options));
  plan.memory_bytes = plan.continued->memory_bytes();
  if (plan.samples_requested) {
    // Rounding up lengthens a blend by at most one sample for each dataset, and no dataset gets more than one
    // sample ahead of its share. So this number is enough, whatever the surplus.
    const auto longest = set.samples.value_or(0) + std::ssize(set.list.prefixes);
    plan.samples = draws_of(set, longest, share) + 2;
  } else {
    plan.planned_draws = plan.samples = plan.continued->samples_left();
  }
  plan.samples_requested = plan.samples;
}

}  // namespace

SetPlan plan_set(const Job& job, const SetRequest& set, const Sources& sources, DatasetPlanner& planner,
                 std::span<const SourceHistory> histories) {
  const std::vector<std::string>& prefixes = set.list.prefixes;
  if (set.epochs && set.mixing == Mixing::kWeighted) {
    throw UsageError(
        "--epochs reads each sample equally often, so the training data cannot have weights. Leave the "
        "weights out, or give --train-iters");
  }
  for (const std::string& prefix : prefixes) check_has_tokens(job, set, sources.at(prefix));
  SetPlan plan{&set, std::vector<DatasetPlan>(prefixes.size()), 0, given_shares(set)};
  planner.for_each(prefixes.size(), [&](std::size_t i) {
    plan.datasets[i] = plan_member(job, set, sources.at(prefixes[i]), plan.shares[i], planner);
    if (set.history) plan_continuation(job, set, plan.shares[i], histories[i], plan.datasets[i]);
  });
  if (set.mixing == Mixing::kSingle) {
    plan.samples = plan.datasets.front().samples;
    return plan;
  }

  std::vector<double> weights = plan.shares;
  for (std::size_t i = 0; i < prefixes.size(); ++i) {
    const DatasetPlan& dataset = plan.datasets[i];
    plan.samples += dataset.planned_draws;
    if (set.mixing == Mixing::kCorpora)
      plan.corpus_divisor += draws_of(set, std::max<std::int64_t>(job.train_samples, 1), weights[i]);
    if (set.mixing == Mixing::kUnweighted) weights[i] = static_cast<double>(dataset.samples);
  }
  if (set.history && plan.samples == 0) std::ranges::fill(weights, 1.0);  // No source has anything left.
  plan.shares = normalized(weights);  // Megatron normalises given weights a second time.
  if (set.mixing == Mixing::kUnweighted && set.samples) {
    plan.samples = std::min(plan.samples, *set.samples);
    for (auto&& [dataset, share] : std::views::zip(plan.datasets, plan.shares)) {
      dataset.planned_draws = std::llround(share * static_cast<double>(plan.samples));
    }
  }
  return plan;
}

std::vector<std::optional<std::int64_t>> megatron_samples_of(const Job& job, const SetRequest& set) {
  std::vector<std::optional<std::int64_t>> samples(set.list.prefixes.size());
  if (set.history || job.kind().traits().shuffles_each_epoch) return samples;
  std::ranges::transform(given_shares(set), samples.begin(),
                         [&](double share) { return samples_to_index(job, set, share); });
  return samples;
}

SetDescriptions describe_set(const Job& job, const SetPlan& plan, const std::string& tokenizer) {
  const SetRequest& set = *plan.request;
  SetDescriptions described{std::vector<Description>(plan.datasets.size()), std::nullopt};
  parallel_for(plan.datasets.size(), [&](std::size_t i) {
    const DatasetPlan& dataset = plan.datasets[i];
    described.datasets[i] =
        describe_dataset(job, set, dataset.source->prefix, dataset.samples_requested, tokenizer,
                         dataset.continued ? dataset.continued->description() : "");
  });
  if (set.mixing == Mixing::kSingle) return described;

  const auto texts =
      described.datasets | std::views::transform(&Description::text) | std::ranges::to<std::vector>();
  const auto sizes =
      plan.datasets | std::views::transform(&DatasetPlan::samples) | std::ranges::to<std::vector<double>>();
  described.blend = set.samples ? describe_blend(job, set, texts, plan.shares, plan.samples)
                                : describe_blend(job, set, texts, sizes, std::nullopt);
  return described;
}

}  // namespace dcp::index
