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

}  // namespace

std::uint64_t memory_to_build(const SetPlan& plan) {
  return plan.request->mixing == Mixing::kCorpora ? plan.samples * sizeof(std::int64_t) : 0;
}

std::vector<std::int64_t> write_blend_indices(const Job& job, const SetPlan& plan, OutputFile& dataset_index,
                                              OutputFile& dataset_sample_index) {
  dataset_index.start_array(plan.dataset_index());
  dataset_sample_index.start_array(plan.dataset_sample_index());
  const auto write = [&](auto order) {
    return write_order(std::move(order), plan.samples, dataset_index, dataset_sample_index);
  };
  std::vector<std::int64_t> planned;
  planned.reserve(plan.datasets.size());
  for (const DatasetPlan& dataset : plan.datasets) planned.push_back(dataset.planned_draws);
  if (plan.samples == 0) return planned;
  if (plan.request->mixing == Mixing::kCorpora) {
    return write(CorpusOrder(job.options, plan.request->list.corpora, planned, plan.corpus_divisor));
  }
  const int group = job.samples_per_group();
  const std::int64_t epochs = plan.request->epochs.value_or(1);
  for (std::int64_t& draws : planned) draws /= group * epochs;
  const auto write_groups = [&](auto order) {
    return group == 1 ? write(std::move(order)) : write(GroupOrder(std::move(order), group));
  };
  return plan.request->samples ? write_groups(Blender(plan.shares))
                               : write_groups(EpochOrder(plan.shares, planned));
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
