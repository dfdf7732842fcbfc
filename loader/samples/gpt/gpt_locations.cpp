// Leads from a dataset's tokens back to the GPT samples that hold them, and on to their ranks.
#include <algorithm>
#include <array>
#include <ranges>

#include "locate/array_search.h"
#include "samples/gpt/gpt_kind.h"
#include "samples/gpt/gpt_samples.h"

namespace dcp::index {
namespace {

// Some tokens of one sequence. Both ends are included.
struct SequencePart {
  std::int64_t sequence = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

std::vector<SequencePart> cut_at_sequences(const batch::OpenDataset& dataset,
                                           std::span<const batch::Extent> extents) {
  const auto width = static_cast<std::int64_t>(size_of(dataset.layout.dtype));
  const auto sequences = static_cast<std::int64_t>(dataset.layout.sequences);
  const auto start_of = [&](std::int64_t sequence) {
    if (sequence == sequences) return static_cast<std::int64_t>(dataset.layout.bin_bytes) / width;
    return dataset.idx.at<std::int64_t>(dataset.layout.offsets_at() + sequence * sizeof(std::int64_t)) /
           width;
  };
  std::vector<SequencePart> parts;
  std::int64_t sequence = 0;
  std::int64_t sequence_start = 0;
  std::int64_t sequence_end = 0;
  for (const batch::Extent& extent : extents) {
    std::int64_t token = static_cast<std::int64_t>(extent.offset_bytes) / width;
    for (const std::int64_t end = token + extent.tokens; token < end; token = sequence_end) {
      if (token >= sequence_end) {
        sequence =
            batch::first_not_before(sequences, [&](std::int64_t s) { return start_of(s + 1) <= token; });
        if (sequence == sequences) return parts;
        sequence_start = start_of(sequence);
        sequence_end = start_of(sequence + 1);
      }
      parts.push_back({sequence, token - sequence_start, std::min(end, sequence_end) - 1 - sequence_start});
    }
  }
  return parts;
}

// A row of the sample index is an entry of the document index and an offset in that entry's sequence. A
// sample reaches from its own row to the next row, and includes both.
void add_samples_with(const batch::OpenDataset& dataset, std::int64_t entry, const SequencePart& part,
                      std::vector<std::int64_t>& samples) {
  using Row = std::array<std::int64_t, 2>;
  const auto row_at = [&](std::int64_t sample) {
    Row row{};
    dataset.sample_index.read(2 * sample, std::span(row));
    return row;
  };
  const std::int64_t count = static_cast<std::int64_t>(dataset.sample_index->shape().rows) - 1;
  std::int64_t sample =
      batch::first_not_before(count, [&](std::int64_t s) { return row_at(s + 1) < Row{entry, part.first}; });
  for (; sample < count && row_at(sample) <= Row{entry, part.last}; ++sample) {
    if (samples.empty() || samples.back() != sample) samples.push_back(sample);
  }
}

}  // namespace

std::vector<std::int64_t> GptKind::samples_with(const batch::OpenedSet&, const batch::OpenDataset& dataset,
                                                std::span<const batch::Extent> extents) const {
  const std::vector<SequencePart> parts = cut_at_sequences(dataset, extents);
  const batch::NumberSet sequences(parts | std::views::transform(&SequencePart::sequence) |
                                   std::ranges::to<std::vector>());
  std::vector<std::int64_t> samples;
  std::int64_t next_entry = 0;
  batch::for_each_row(dataset.document_index, [&](std::int64_t entry, const std::int64_t* value) {
    if (entry < next_entry) return;
    // In a continued run, a negative entry and the two after it stand for a part of a sequence.
    if (*value < 0) next_entry = entry + 3;
    const std::int64_t sequence = *value < 0 ? ~*value : *value;
    if (!sequences.contains(sequence)) return;
    for (const SequencePart& part : std::ranges::equal_range(parts, sequence, {}, &SequencePart::sequence))
      add_samples_with(dataset, entry, part, samples);
  });
  return samples;
}

std::vector<batch::HeldExtent> GptKind::held_extents(const batch::OpenedSet& set,
                                                     std::span<const batch::RankView> views,
                                                     const batch::Step& step,
                                                     std::span<const std::int64_t> samples) const {
  std::vector<batch::HeldExtent> held;
  batch::GptSampleCursor cursor(set);
  for (const std::int64_t sample : samples) {
    cursor.seek(sample);
    const std::size_t width = size_of(set.files.record().datasets[cursor.source()].layout.dtype);
    for (const batch::RankView& view : views) {
      const auto rank =
          static_cast<int>(view.rows.dp_rank_of(sample - step.first_sample) * view.cp_size + view.cp_rank);
      for (std::int64_t position = 0; const batch::Extent& extent : cursor.extents()) {
        for (const Slice& slice : view.slices) {
          const std::int64_t first = std::max<std::int64_t>(slice.first - position, 0);
          const std::int64_t end = std::min(slice.first + slice.length + 1 - position, extent.tokens);
          if (first < end)
            held.push_back({cursor.source(), rank, {extent.offset_bytes + first * width, end - first}});
        }
        position += extent.tokens;
      }
    }
  }
  return held;
}

}  // namespace dcp::index
