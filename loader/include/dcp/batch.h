// One rank's micro-batch. It owns its memory, so it stays valid after its loader is gone; copies share the
// memory of the spans. A Batch may move between threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace dcp {

// Over a whole global batch of variable-length samples, so the same on every rank. Padding is not counted.
struct StepTotals {
  std::int64_t supervised_tokens = 0;  // What to divide the summed loss by.
  std::int64_t length_sum = 0;
  std::int64_t squared_length_sum = 0;

  void add(std::int64_t length, std::int64_t supervised) {
    supervised_tokens += supervised;
    length_sum += length;
    squared_length_sum += length * length;
  }
  bool operator==(const StepTotals&) const = default;
};

// Over a whole global batch of packs, with the padding that the plan gave each sample.
struct LengthSums {
  std::int64_t length_sum = 0;
  std::int64_t squared_length_sum = 0;

  bool operator==(const LengthSums&) const = default;
};

struct SampleId {
  std::int64_t number = 0;  // In the order of its split or phase.
  std::int64_t source = 0;  // Its dataset's place in the data path.

  bool operator==(const SampleId&) const = default;
};

struct Batch {
  std::int64_t step = 0;  // Step 0 is Megatron's iteration 1.
  std::int64_t microbatch = 0;
  std::int64_t microbatches = 0;  // In this step.
  std::int64_t rows = 0;          // 1 for a pack.
  std::int64_t columns = 0;       // This rank's part of a row or a pack.

  std::optional<int> device;  // The GPU whose memory the spans are in. All else is always on the host.

  // Each is rows x columns, row after row, and starts on a 64-byte boundary; or is empty where this pipeline
  // stage does not use it.
  std::span<std::int64_t> tokens;
  std::span<std::int64_t> labels;
  std::span<float> loss_mask;
  std::span<std::int64_t> position_ids;
  std::span<bool> padding_mask;  // True on padding. Only for variable-length samples.

  // For packs and for inter-document masking, else empty. These describe whole sequences, not this rank's
  // slices; with several rows they run on from one row to the next.
  std::vector<std::int32_t> cu_seqlens;
  std::vector<std::int32_t> cu_seqlens_padded;
  std::span<std::int32_t> device_cu_seqlens;  // Their copies on `device`.
  std::span<std::int32_t> device_cu_seqlens_padded;
  std::int32_t max_seqlen = 0;    // Padded.
  std::int32_t dummy_tokens = 0;  // Of the sequence without a sample that ends a padded pack, on all ranks.
  // The ranks that share these samples. This one is number `local_cp_rank` among them.
  std::int32_t local_cp_size = 1;
  std::int32_t local_cp_rank = 0;

  std::optional<StepTotals> totals;         // Only for variable-length samples.
  std::optional<LengthSums> padded_totals;  // Only for packs.
  std::vector<SampleId> samples;            // In order. A row of padding has none.

  std::shared_ptr<void> memory;
};

}  // namespace dcp
