// The cache's arrays for GPT samples that go on from a history.

#include <algorithm>
#include <limits>
#include <vector>

#include "continuation/continued_order.h"
#include "continuation/epochs/gpt_epochs.h"
#include "samples/gpt/dataset_indices.h"

namespace dcp::index {
namespace {

// Uses 32 bits for each value if `limit`, which no value exceeds, allows that.
void write_narrowed(std::span<const std::int64_t> values, std::size_t limit, std::uint64_t columns,
                    OutputFile& out) {
  const bool is_wide = limit > std::numeric_limits<std::int32_t>::max();
  const std::uint64_t rows = values.size() / std::max<std::uint64_t>(columns, 1);
  out.start_array({is_wide ? NpyType::kInt64 : NpyType::kInt32, rows, columns});
  if (is_wide) return out.append(values);
  constexpr std::size_t kChunk = 64 << 10;
  std::vector<std::int32_t> chunk;
  for (std::size_t done = 0; done < values.size(); done += kChunk) {
    chunk.assign_range(values.subspan(done, std::min(kChunk, values.size() - done)));
    out.append(std::span(chunk));
  }
}

class ContinuedGptOrder final : public ContinuedOrder {
 public:
  using ContinuedOrder::ContinuedOrder;

  Standing standing() const override {
    if (history_.stints.empty()) return standing_of(fresh_);
    const std::vector<std::int32_t> all = lengths();
    return GptEpochs(all, history_, layout_).standing();
  }

  // The last sample needs one more token, for its last label.
  std::int64_t samples_left() const override {
    return (standing().epoch_tokens.front() - 1) / layout_.seq_length;
  }

  // It allows for the tables of SeenCounts, and for vectors that grow by doubling.
  std::uint64_t memory_bytes() const override {
    const auto bytes_for = [](const DatasetPlan& plan) {
      return 8 * plan.document_index.rows + 48 * plan.shuffle_index.rows + 12 * plan.part.sequences;
    };
    if (history_.stints.empty()) return bytes_for(fresh_);
    const std::int64_t first_length = history_.stints.front().layout.seq_length;
    return bytes_for(fresh_) +
           bytes_for(plan_gpt_dataset(fresh_.part, first_length, history_.megatron_samples));
  }

  Standing write(std::int64_t samples, std::span<OutputFile> arrays) const override {
    const std::vector<std::int32_t> all = lengths();
    const GptEpochs epochs(all, history_, layout_);
    const GptIndices indices = epochs.indices(samples);
    arrays[0].start_array({NpyType::kInt32, indices.documents.size()});
    arrays[0].append(std::span(indices.documents));
    write_narrowed(indices.starts, indices.documents.size(), 2, arrays[1]);
    write_narrowed(indices.shuffle, indices.starts.size(), 0, arrays[2]);
    return epochs.standing();
  }

 private:
  std::vector<std::int32_t> lengths() const {
    std::vector<std::int32_t> all(fresh_.part.sequences);
    read_lengths(fresh_, all);
    return all;
  }
};

}  // namespace

std::shared_ptr<const ContinuedOrder> continue_gpt_order(const DatasetPlan& fresh, SourceHistory history,
                                                         const SampleLayout& layout) {
  return std::make_shared<const ContinuedGptOrder>(fresh, std::move(history), layout);
}

}  // namespace dcp::index
