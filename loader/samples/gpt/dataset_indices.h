// Plans and builds one dataset's document, sample and shuffle indices, equal to Megatron's.
#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <span>

#include "order/numpy_random.h"
#include "samples/dataset_plan.h"

namespace dcp::index {

// What the arrays depend on, besides that which every kind of sample plans.
struct Windows {
  std::int64_t seq_length = 0;
  // It is set if the last epoch is shuffled apart from the others.
  std::optional<std::int64_t> samples_before_last_epoch;
  bool keeps_partial_sample = false;
  std::int64_t repeats = 1;
};

struct GptPlan : DatasetPlan, Windows {};

// Plans enough whole epochs for `samples`, or one epoch without it. The part must have tokens. With
// `repeats`, the shuffle index lists the same samples that many times, each time in another order.
GptPlan plan_gpt_dataset(const SplitPart& part, std::int64_t seq_length, std::optional<std::int64_t> samples,
                         bool keeps_partial_sample = false, std::int64_t repeats = 1);

// Reads the lengths of the plan's sequences, and checks them.
void read_lengths(const DatasetPlan& plan, std::span<std::int32_t> lengths);

// Megatron's two shuffles. They draw from one generator, the documents first.
void shuffle_documents(const GptPlan& plan, NumpyRandom& random, std::span<std::int32_t> documents);

template <typename T>
void shuffle_samples(const GptPlan& plan, NumpyRandom& random, std::span<T> order) {
  std::ranges::iota(order, T{0});
  const std::size_t together = plan.samples_before_last_epoch.value_or(order.size());
  random.shuffle(order.first(together));
  random.shuffle(order.subspan(together));
}

}  // namespace dcp::index
