#include "order/plan.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "job/weights.h"

namespace dcp::index {
namespace {

std::int64_t rounded_up(double value) { return static_cast<std::int64_t>(std::ceil(value)); }

void check_has_tokens(const Job& job, const SetRequest& set, const Source& source) {
  const SplitPart& part = source.part(set.split);
  const bool one_epoch = set.mixing == Mixing::kUnweighted || !set.samples;
  const bool any_length = job.options.has_document_samples() || job.keeps_partial_sample(set);
  const std::int64_t needed = !one_epoch ? 1 : any_length ? 2 : job.options.seq_length + 1;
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

DatasetPlan plan_documents(PlannedTable table, const SplitPart& part, std::optional<std::int64_t> samples) {
  const TableSize size = table.summary.size;
  DatasetPlan plan;
  plan.part = part;
  plan.epochs = std::max<std::int64_t>((samples.value_or(0) + size.items() - 1) / size.items(), 1);
  plan.samples = plan.epochs * size.items();
  plan.document_index = {NpyType::kUInt32, static_cast<std::uint64_t>(size.pack_bounds)};
  plan.sample_index = {NpyType::kInt64, static_cast<std::uint64_t>(size.rows), 3};
  plan.shuffle_index = {NpyType::kUInt32, static_cast<std::uint64_t>(plan.samples)};
  plan.documents = std::move(table);
  return plan;
}

DatasetPlan plan_member(const Job& job, const SetRequest& set, const Source& source, double share,
                        TablePlanner& table_planner) {
  const std::int64_t draws = draws_of(set, set.samples.value_or(0), share);
  std::optional<std::int64_t> samples;
  if (set.mixing == Mixing::kWeighted) {
    samples = rounded_up(static_cast<double>(draws) * (1 + job.options.mid_level_dataset_surplus));
  } else if (set.mixing != Mixing::kUnweighted && set.samples) {
    samples = draws;
  }
  const SplitPart& part = source.part(set.split);
  DatasetPlan plan = job.options.has_document_samples()
                         ? plan_documents(table_planner.plan(source, set.split), part, samples)
                         : plan_dataset(part, job.options.seq_length, samples, job.keeps_partial_sample(set));
  plan.source = &source;
  plan.seed = static_cast<std::uint32_t>(job.options.seed);
  plan.planned_draws = samples ? draws : plan.samples;
  plan.samples_requested = samples;
  return plan;
}

}  // namespace

DatasetPlan plan_dataset(const SplitPart& part, std::int64_t seq_length, std::optional<std::int64_t> samples,
                         bool keeps_partial_sample) {
  // A sample has one token more than `seq_length`, which is also the next sample's first.
  const auto samples_in = [&](std::int64_t epochs) { return (epochs * part.tokens - 1) / seq_length; };
  DatasetPlan plan;
  plan.part = part;
  plan.seq_length = seq_length;
  plan.epochs = samples.value_or(0) * seq_length / part.tokens + 1;
  if (static_cast<double>(plan.epochs) * static_cast<double>(part.sequences) > 0x1p56) {
    throw Error(
        std::format("{} epochs over {} sequences are too many to index", plan.epochs, part.sequences));
  }
  plan.keeps_partial_sample = keeps_partial_sample && (plan.epochs * part.tokens - 1) % seq_length != 0;
  plan.samples = samples_in(plan.epochs) + (plan.keeps_partial_sample ? 1 : 0);
  const auto places = static_cast<std::uint64_t>(plan.epochs * part.sequences);
  const auto rows = static_cast<std::uint64_t>(plan.samples);
  const bool many_places = places > std::numeric_limits<std::int32_t>::max();
  const bool many_samples = rows >= std::numeric_limits<std::uint32_t>::max() - 1;
  plan.document_index = {NpyType::kInt32, places};
  plan.sample_index = {many_places ? NpyType::kInt64 : NpyType::kInt32, rows + 1, 2};
  plan.shuffle_index = {many_samples ? NpyType::kInt64 : NpyType::kUInt32, rows};
  if (plan.epochs > 1) {
    const std::int64_t before = samples_in(plan.epochs - 1);
    const auto most_of_an_epoch = static_cast<std::int64_t>(0.8 * static_cast<double>(samples_in(1)));
    if (samples.value_or(0) - before < most_of_an_epoch) plan.samples_before_last_epoch = before;
  }
  return plan;
}

SetPlan plan_set(const Job& job, const SetRequest& set, const Sources& sources, TablePlanner& table_planner) {
  const std::vector<std::string>& prefixes = set.list.prefixes;
  for (const std::string& prefix : prefixes) check_has_tokens(job, set, sources.at(prefix));
  SetPlan plan{&set, std::vector<DatasetPlan>(prefixes.size()), 0, given_shares(set)};
  table_planner.for_each(prefixes.size(), [&](std::size_t i) {
    plan.datasets[i] = plan_member(job, set, sources.at(prefixes[i]), plan.shares[i], table_planner);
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
  plan.shares = normalized(weights);  // Megatron normalises given weights a second time.
  if (set.mixing == Mixing::kUnweighted && set.samples) {
    plan.samples = std::min(plan.samples, *set.samples);
    for (auto&& [dataset, share] : std::views::zip(plan.datasets, plan.shares)) {
      dataset.planned_draws = std::llround(share * static_cast<double>(plan.samples));
    }
  }
  return plan;
}

SetDescriptions describe_set(const Job& job, const SetPlan& plan, const std::string& tokenizer) {
  const SetRequest& set = *plan.request;
  SetDescriptions described{std::vector<Description>(plan.datasets.size()), std::nullopt};
  parallel_for(plan.datasets.size(), [&](std::size_t i) {
    const DatasetPlan& dataset = plan.datasets[i];
    described.datasets[i] =
        describe_dataset(job, set, dataset.source->prefix, dataset.samples_requested, tokenizer);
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
