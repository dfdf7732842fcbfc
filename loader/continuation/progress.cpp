#include "continuation/progress.h"

#include <algorithm>
#include <memory>

#include "cache/megatron_names/description.h"
#include "cache/resources.h"
#include "continuation/continued_order.h"
#include "dcp/internal/parallel.h"
#include "order/blend_indices.h"
#include "samples/gpt/dataset_indices.h"

namespace dcp::index {
namespace {

bool mixes_epochs(std::int64_t tokens, std::int64_t seq_length, std::optional<std::int64_t> samples) {
  const GptPlan plan = plan_gpt_dataset({.sequences = 1, .tokens = tokens}, seq_length, samples);
  return plan.epochs - (plan.samples_before_last_epoch ? 1 : 0) > 1;
}

void set_epochs(SourceProgress& source, const Standing& standing) {
  source.tokens_left = standing.epoch_tokens.front();
  source.epochs_done = standing.epoch + (source.tokens_left == 0 ? 1 : 0);
}

std::unique_ptr<BlendLookup> blend_of(const Job& job, const SetPlan& plan, const Record* built) {
  if (plan.request->mixing == Mixing::kSingle)
    return std::make_unique<StoredBlend>(plan.samples, std::vector<std::int64_t>(), nullptr);
  if (built == nullptr) {
    return std::make_unique<DrawnBlend>(
        plan.datasets.size(), [&](const DrawnBlend::Visit& visit) { visit_blend(job, plan, visit); });
  }
  const auto open = [&](std::size_t file) {
    return NpyArray(File::open(job.directory_of(*plan.request) + "/" +
                               file_name(built->blend.stem, kBlendFiles.at(file))));
  };
  const auto read = [arrays = std::array{open(1), open(2)}](int array, std::int64_t first,
                                                            std::span<std::int64_t> out) {
    arrays.at(array).read(first, out);
  };
  return std::make_unique<StoredBlend>(built->samples, built->draws, read);
}

}  // namespace

std::vector<Standing> standings_of(const Job& job, const SetRequest& set, const Record& record) {
  std::vector<Standing> standings;
  standings.reserve(record.datasets.size());
  for (const DatasetRecord& dataset : record.datasets) standings.push_back(dataset.standing);
  if (!standings.front().epoch_tokens.empty()) return standings;

  // The record is from an older release, so the sizes of the sources must be found again.
  run_on_threads(job.options.builder_threads, [&] {
    const Sources sources = examine_sources(job, std::span(&set, 1));
    const std::unique_ptr<DatasetPlanner> planner = job.kind().make_planner(job, std::span(&set, 1), sources);
    std::ranges::transform(plan_set(job, set, sources, *planner).datasets, standings.begin(), standing_of);
  });
  return standings;
}

RunProgress progress_at(const Job& job, const SetRequest& set, std::span<const Standing> standings,
                        const BlendLookup& blend, std::int64_t position) {
  const StepSizes steps = step_sizes_of(job.options, set);
  const auto step_of = [&](std::int64_t sample) { return steps.steps_before(sample + 1) - 1; };
  RunProgress progress = {.step = step_of(position), .consumed_samples = position};
  if (!job.can_continue()) return progress;
  if (set.history) {
    if (!set.history->sources.empty()) progress.changed_at_step = set.history->steps;
    progress.dropped_sources =
        std::ssize(set.history->sources) -
        std::ranges::count_if(standings, [](const Standing& each) { return each.tokens_seen > 0; });
  }

  const std::int64_t seq_length = job.options.seq_length;
  const std::vector<std::optional<std::int64_t>> megatron_samples = megatron_samples_of(job, set);
  std::vector<std::int64_t> numbers = blend.counts_before(position - set.first_sample);
  for (std::size_t i = 0; i < standings.size(); ++i) {
    const Standing now = standings[i].after(numbers[i], seq_length);
    SourceProgress& source =
        progress.sources.emplace_back(set.list.prefixes[i], now.epoch_tokens.back(), now.tokens_seen);
    source.mixes_epochs = megatron_samples[i] && mixes_epochs(source.tokens, seq_length, megatron_samples[i]);
    if (!source.mixes_epochs) set_epochs(source, now);
    numbers[i] = source.mixes_epochs ? kMaxTokens : numbers[i] + now.samples_left(seq_length);
  }
  const BlendLookup::Positions repeats = blend.positions_of(numbers);
  for (std::size_t i = 0; i < repeats.size(); ++i) {
    if (const std::optional<std::int64_t> at = repeats[i]; at && *at < set.samples.value_or(kMaxTokens))
      progress.sources[i].repeats_at_step = step_of(set.first_sample + *at);
  }
  return progress;
}

RunProgress planned_progress(const Job& job, const SetPlan& plan, const Record* built,
                             std::int64_t position) {
  std::vector<Standing> standings(plan.datasets.size());
  parallel_for(standings.size(), [&](std::size_t i) {
    standings[i] = built != nullptr ? built->datasets[i].standing : standing_of(plan.datasets[i]);
  });
  RunProgress progress = progress_at(job, *plan.request, standings, *blend_of(job, plan, built), position);

  const SampleLayout layout = SampleLayout::of(job.options);
  parallel_for(progress.sources.size(), [&](std::size_t i) {
    SourceProgress& source = progress.sources[i];
    if (!source.mixes_epochs) return;
    SourceHistory history = {.megatron_samples = plan.datasets[i].samples_requested};
    history.add({layout, source.tokens_seen / layout.seq_length});
    set_epochs(source, job.kind().continue_order(plan.datasets[i], std::move(history), layout)->standing());
  });
  return progress;
}

}  // namespace dcp::index
