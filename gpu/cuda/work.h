// What each thread of dcp's kernels does. It is plain C++20, so that tests can run it on the processor.
//
// A kernel has a row of blocks for each batch or tensor. A block takes a tile of slots, and neighbouring
// threads write neighbouring slots, so that every store is coalesced.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "dcp/internal/segments.h"
#include "dcp/internal/thd_rule.h"

namespace dcp::gpu {

inline constexpr int kBlockThreads = 256;
inline constexpr int kTileSlots = 8 * kBlockThreads;
inline constexpr int kMaxRows = 65535;  // The most rows of blocks that a CUDA grid can have.
// The host records the segment of every kStripeSlots-th slot, so a thread searches only the few segments
// between two records. With short samples, searching the whole table would take longer than the stores.
inline constexpr int kStripeSlots = 256;

struct Thread {
  // The thread handles every kBlockThreads-th slot from here to the end of its tile.
  std::int64_t first_slot;
  int row;

  DCP_HOST_DEVICE std::int64_t end(std::int64_t slots) const {
    const std::int64_t tile_end = (first_slot / kTileSlots + 1) * kTileSlots;
    return tile_end < slots ? tile_end : slots;
  }
};

struct PlacedSegment {
  batch::Segment segment;
  std::int64_t end_slot;
};

// Outputs that are not wanted are null.
struct BatchTask {
  const std::byte* compact;
  const PlacedSegment* segments;
  // The segment that holds the first slot of each stripe, and then the last segment.
  const std::int32_t* stripe_segments;
  batch::MaskRule rule;
  std::int64_t slots;
  std::int64_t* tokens;
  std::int64_t* position_ids;
  std::int64_t* labels;
  float* loss_mask;
  bool* padding_mask;

  DCP_HOST_DEVICE const PlacedSegment& segment_of(std::int64_t slot) const {
    const std::int32_t* const bounds = stripe_segments + slot / kStripeSlots;
    std::int32_t low = bounds[0];
    for (std::int32_t high = bounds[1]; low < high;) {
      const std::int32_t middle = low + (high - low) / 2;
      if (segments[middle].end_slot <= slot) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return segments[low];
  }
};

// Each returns whether its input was valid.
struct ExpandWork {
  const BatchTask* tasks;

  DCP_HOST_DEVICE bool operator()(Thread thread) const {
    const BatchTask task = tasks[thread.row];
    PlacedSegment placed{};
    for (std::int64_t at = thread.first_slot, end = thread.end(task.slots); at < end; at += kBlockThreads) {
      if (placed.end_slot <= at) placed = task.segment_of(at);
      const batch::Segment& segment = placed.segment;
      const auto i = static_cast<std::int32_t>(at - placed.end_slot + segment.length + segment.padding);
      if (task.padding_mask != nullptr) task.padding_mask[at] = i >= segment.length;
      if (task.tokens == nullptr && task.labels == nullptr) continue;
      const batch::Slot slot = batch::visit_encoding(segment.encoding, [&](auto encoded) {
        return batch::expand_slot<decltype(encoded)::kValue>(task.compact, segment, i, task.rule);
      });
      if (task.tokens != nullptr) {
        task.tokens[at] = slot.token;
        task.position_ids[at] = slot.position;
      }
      if (task.labels != nullptr) {
        task.labels[at] = slot.label;
        task.loss_mask[at] = slot.loss_mask;
      }
    }
    return true;
  }
};

// A slot is one unit of a tensor's part. Without `whole`, the units are the tokens' 32-bit indices.
struct TensorTask {
  const void* whole;
  void* part;
  std::int64_t slots;
  std::int64_t token_units;
  int unit_bytes;  // 1, 2, 4, 8 or 16.
};

struct PartitionWork {
  static constexpr int kMaxTensors = 8;
  struct alignas(16) Sixteen {
    std::uint64_t halves[2];
  };

  parallel::ThdRule rule;
  TensorTask tasks[kMaxTensors];

  DCP_HOST_DEVICE bool operator()(Thread thread) const {
    for (std::int64_t i = thread.first_slot, end = thread.end(rule.sequences + 1); i < end;
         i += kBlockThreads) {
      if (!rule.accepts(static_cast<std::int32_t>(i))) return false;
    }
    const TensorTask task = tasks[thread.row];
    for (std::int64_t at = thread.first_slot, end = thread.end(task.slots); at < end; at += kBlockThreads) {
      const std::int64_t token = task.token_units == 1 ? at : at / task.token_units;
      const std::int64_t outer = token < rule.rank_tokens() ? 0 : token / rule.rank_tokens();
      const std::int32_t source =
          rule.source_of(static_cast<std::int32_t>(token - outer * rule.rank_tokens()));
      if (source < 0 || source >= rule.total_tokens) return false;
      const std::int64_t from = at + (outer * rule.total_tokens + source - token) * task.token_units;
      if (task.whole == nullptr) {
        static_cast<std::int32_t*>(task.part)[at] = source;
      } else if (task.unit_bytes == 16) {
        move<Sixteen>(task, from, at);
      } else if (task.unit_bytes == 8) {
        move<std::uint64_t>(task, from, at);
      } else if (task.unit_bytes == 4) {
        move<std::uint32_t>(task, from, at);
      } else if (task.unit_bytes == 2) {
        move<std::uint16_t>(task, from, at);
      } else {
        move<std::uint8_t>(task, from, at);
      }
    }
    return true;
  }

  template <typename Unit>
  DCP_HOST_DEVICE static void move(const TensorTask& task, std::int64_t from, std::int64_t to) {
    static_cast<Unit*>(task.part)[to] = static_cast<const Unit*>(task.whole)[from];
  }
};

// Enqueues `work` over rows x tiles blocks. Both are at least 1.
template <typename Work>
cudaError_t launch(const Work& work, int rows, unsigned tiles, cudaStream_t stream);

inline unsigned tiles_for(std::int64_t slots) {
  return static_cast<unsigned>((slots + kTileSlots - 1) / kTileSlots);
}

}  // namespace dcp::gpu
