// A Batch is one rank's micro-batch. It owns its memory, so it stays valid after its loader is destroyed.
// Copies of a Batch share the memory that the spans point to.
//
// Thread safety: a Batch may be moved between threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace dcp {

// Sums over a whole global batch of variable-length samples, without padding. They are the same on every
// rank.
struct StepTotals {
  std::int64_t supervised_tokens = 0;  // Divide the summed loss by this count.
  std::int64_t length_sum = 0;
  std::int64_t squared_length_sum = 0;

  void add(std::int64_t length, std::int64_t supervised) {
    supervised_tokens += supervised;
    length_sum += length;
    squared_length_sum += length * length;
  }
  bool operator==(const StepTotals&) const = default;
};

// Sums over a whole global batch of packs, including the padding that the plan gave each sample.
struct LengthSums {
  std::int64_t length_sum = 0;
  std::int64_t squared_length_sum = 0;

  bool operator==(const LengthSums&) const = default;
};

struct SampleId {
  std::int64_t number = 0;  // The sample's position in its split or phase.
  std::int64_t source = 0;  // The position of its dataset in the data path.

  bool operator==(const SampleId&) const = default;
};

struct Batch {
  std::int64_t step = 0;  // Step 0 is Megatron's iteration 1.
  std::int64_t microbatch = 0;
  std::int64_t microbatches = 0;  // The number of micro-batches in this step.
  std::int64_t rows = 0;          // A pack has one row.
  std::int64_t columns = 0;       // The number of tokens that this rank gets of each row.

  // The GPU that holds the spans' memory, if any. All other members are always in host memory.
  std::optional<int> device;

  // Each span holds rows x columns values in row-major order, and starts on a 64-byte boundary. A span is
  // empty if this pipeline stage does not use it.
  std::span<std::int64_t> tokens;
  std::span<std::int64_t> labels;
  std::span<float> loss_mask;
  std::span<std::int64_t> position_ids;
  std::span<bool> padding_mask;  // True on padding. Only variable-length samples have it.

  // The offsets of the sequences, for packs and for inter-document masking. Otherwise they are empty. They
  // describe whole sequences, not this rank's slices, and they continue from one row to the next.
  std::vector<std::int32_t> cu_seqlens;
  std::vector<std::int32_t> cu_seqlens_padded;
  std::span<std::int32_t> device_cu_seqlens;  // Copies of the offsets on `device`.
  std::span<std::int32_t> device_cu_seqlens_padded;
  std::int32_t max_seqlen = 0;  // The longest padded length.
  // The length of the dummy sequence that ends a padded pack, summed over all ranks.
  std::int32_t dummy_tokens = 0;
  // `local_cp_size` ranks share these samples, and this rank is number `local_cp_rank` among them.
  std::int32_t local_cp_size = 1;
  std::int32_t local_cp_rank = 0;

  std::optional<StepTotals> totals;         // Set for variable-length samples.
  std::optional<LengthSums> padded_totals;  // Set for packs.
  std::vector<SampleId> samples;            // The samples in order. A row of pure padding has no entry.

  std::shared_ptr<void> memory;
};

}  // namespace dcp
