#include "order/blend_indices.h"

#include <tbb/parallel_pipeline.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "order/blend_orders.h"
#include "order/blender.h"
#include "order/corpus_order.h"

namespace dcp::index {
namespace {

constexpr std::int64_t kChunkSamples = 64 << 10;
constexpr std::size_t kBlendChunksInFlight = 4;

struct BlendChunk {
  std::vector<std::int16_t> datasets;
  std::vector<std::int64_t> samples;
};

// Draws on one thread while another writes.
template <typename Order>
std::vector<std::int64_t> write_order(Order order, std::int64_t samples, OutputFile& dataset_index,
                                      OutputFile& dataset_sample_index) {
  std::array<BlendChunk, kBlendChunksInFlight> chunks;
  std::int64_t started = 0;
  const auto draw = [&](tbb::flow_control& flow) {
    const std::int64_t size = std::clamp<std::int64_t>(samples - started * kChunkSamples, 0, kChunkSamples);
    if (size == 0) flow.stop();
    BlendChunk* chunk = &chunks[started++ % kBlendChunksInFlight];
    chunk->datasets.resize(size);
    chunk->samples.resize(size);
    order.draw(chunk->datasets, chunk->samples);
    return chunk;
  };
  const auto write = [&](BlendChunk* chunk) {
    dataset_index.append(std::span(chunk->datasets));
    dataset_sample_index.append(std::span(chunk->samples));
  };
  constexpr auto kInOrder = tbb::filter_mode::serial_in_order;
  in_parallel([&] {
    tbb::parallel_pipeline(kBlendChunksInFlight, tbb::make_filter<void, BlendChunk*>(kInOrder, draw) &
                                                     tbb::make_filter<BlendChunk*, void>(kInOrder, write));
  });
  return order.counts();
}

// Blends what each dataset has left of its epoch, and takes no more than that. Some may have nothing left.
class RestBlender {
 public:
  explicit RestBlender(const SetPlan& plan)
      : count_(plan.datasets.size()),
        members_(members_of(plan)),
        blender_(gather<double>([&](std::int16_t i) { return plan.shares[i]; }),
                 gather<std::int64_t>([&](std::int16_t i) { return plan.datasets[i].samples; })) {}

  void draw(std::span<std::int16_t> datasets, std::span<std::int64_t> samples) {
    blender_.draw(datasets, samples);
    for (std::int16_t& dataset : datasets) dataset = members_[dataset];
  }

  std::vector<std::int64_t> counts() const {
    std::vector<std::int64_t> counts(count_);
    for (const auto& [member, count] : std::views::zip(members_, blender_.counts())) counts[member] = count;
    return counts;
  }

 private:
  static std::vector<std::int16_t> members_of(const SetPlan& plan) {
    std::vector<std::int16_t> members;
    for (std::size_t i = 0; i < plan.datasets.size(); ++i) {
      if (plan.datasets[i].samples > 0) members.push_back(static_cast<std::int16_t>(i));
    }
    return members;
  }

  template <typename T>
  std::vector<T> gather(const auto& value_of) const {
    return members_ | std::views::transform(value_of) | std::ranges::to<std::vector<T>>();
  }

  std::size_t count_;
  std::vector<std::int16_t> members_;
  Blender blender_;
};

std::vector<std::int64_t> planned_draws(const SetPlan& plan) {
  return plan.datasets | std::views::transform(&DatasetPlan::planned_draws) | std::ranges::to<std::vector>();
}

// Calls `use` with the order of a blend that has samples.
auto use_order(const Job& job, const SetPlan& plan, const auto& use) {
  const SetRequest& set = *plan.request;
  if (set.mixing == Mixing::kCorpora)
    return use(CorpusOrder(job.options, set.list.corpora, planned_draws(plan), plan.corpus_divisor));
  if (set.history && set.mixing == Mixing::kUnweighted) return use(RestBlender(plan));
  const int group = job.samples_per_group();
  const auto use_groups = [&](auto order) {
    return group == 1 ? use(std::move(order)) : use(GroupOrder(std::move(order), group));
  };
  if (set.samples) return use_groups(Blender(plan.shares));
  std::vector<std::int64_t> sizes = planned_draws(plan);
  for (std::int64_t& size : sizes) size /= group * set.epochs.value_or(1);
  return use_groups(EpochOrder(plan.shares, sizes));
}

}  // namespace

std::uint64_t memory_to_build(const SetPlan& plan) {
  return plan.request->mixing == Mixing::kCorpora ? plan.samples * sizeof(std::int64_t) : 0;
}

std::vector<std::int64_t> write_blend_indices(const Job& job, const SetPlan& plan, OutputFile& dataset_index,
                                              OutputFile& dataset_sample_index) {
  dataset_index.start_array(plan.dataset_index());
  dataset_sample_index.start_array(plan.dataset_sample_index());
  if (plan.samples == 0) return planned_draws(plan);
  return use_order(job, plan, [&](auto order) {
    return write_order(std::move(order), plan.samples, dataset_index, dataset_sample_index);
  });
}

void visit_blend(const Job& job, const SetPlan& plan,
                 const std::function<bool(std::span<const std::int16_t>)>& visit) {
  if (plan.samples == 0) return;
  use_order(job, plan, [&](auto order) {
    std::vector<std::int16_t> datasets;
    std::vector<std::int64_t> samples;
    for (std::int64_t done = 0; done < plan.samples; done += kChunkSamples) {
      datasets.resize(std::min(kChunkSamples, plan.samples - done));
      samples.resize(datasets.size());
      order.draw(datasets, samples);
      if (!visit(datasets)) return;
    }
  });
}

void check_draws(const SetPlan& plan, std::span<const std::int64_t> draws) {
  std::string first_overdrawn;
  double surplus = 0;
  for (const auto& [dataset, drawn] : std::views::zip(plan.datasets, draws)) {
    if (drawn <= dataset.samples) continue;
    surplus = std::max(surplus, static_cast<double>(drawn) / static_cast<double>(dataset.planned_draws) - 1);
    if (first_overdrawn.empty()) {
      first_overdrawn = std::format("{}: the {} blend takes {} samples from it, but its indices hold {}",
                                    dataset.source->prefix, plan.request->name, drawn, dataset.samples);
    }
  }
  if (first_overdrawn.empty()) return;
  throw Error(plan.request->mixing == Mixing::kWeighted
                  ? std::format("{}. Give --mid-level-dataset-surplus {:.6g} or more", first_overdrawn,
                                std::ceil(surplus * 1000) / 1000)
                  : first_overdrawn + ". Give the datasets weights");
}

}  // namespace dcp::index
