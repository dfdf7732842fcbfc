#include "samples/gpt/dataset_indices.h"

#include <tbb/parallel_pipeline.h>

#include <algorithm>
#include <format>
#include <limits>
#include <memory>
#include <numeric>
#include <ranges>
#include <vector>

#include "cache/output_file.h"
#include "dcp/error.h"
#include "dcp/internal/huge_array.h"
#include "dcp/internal/parallel.h"
#include "order/numpy_random.h"

namespace dcp::index {
namespace {

constexpr std::size_t kChunkDocuments = 32 << 10;
constexpr std::size_t kChunksInFlight = 16;

// Memory that is not zeroed. Thousands of small datasets take turns with the same part of the heap, where
// fresh pages for each would cost a page fault apiece.
template <typename T>
class WorkArray {
 public:
  explicit WorkArray(std::size_t size) : size_(size) {
    if (size * sizeof(T) > kMaxHeapBytes) {
      large_ = HugeArray<T>(size);
    } else {
      small_ = std::make_unique_for_overwrite<T[]>(size);
    }
  }

  std::span<T> span() const { return {small_ ? small_.get() : large_.data(), size_}; }

 private:
  static constexpr std::size_t kMaxHeapBytes = 2 << 20;

  std::size_t size_;
  std::unique_ptr<T[]> small_;
  HugeArray<T> large_;
};

// Small datasets are built side by side, and gain nothing from tasks of their own.
template <typename... Work>
void run_together(const GptPlan& plan, const Work&... work) {
  if (plan.document_index.rows + plan.samples > 4 * kChunkDocuments) {
    parallel_invoke(work...);
  } else {
    (work(), ...);
  }
}

// A run of the document index, on its way to the rows of the samples that start in it.
template <typename T>
struct Chunk {
  std::size_t first_document = 0;
  std::vector<std::int32_t> lengths;
  std::int64_t first_token = 0;
  std::int64_t tokens = 0;
  std::vector<T> rows;

  void gather(std::span<const std::int32_t> documents, std::span<const std::int32_t> all, std::int64_t base) {
    constexpr std::size_t kAhead = 64;
    lengths.resize(std::min(kChunkDocuments, documents.size() - first_document));
    const std::span<const std::int32_t> ids = documents.subspan(first_document);
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      if (i + kAhead < ids.size()) __builtin_prefetch(&all[ids[i + kAhead] - base]);
      sum += lengths[i] = all[ids[i] - base];
    }
    tokens = sum;
  }

  // Row k holds the document and the offset of token k * seq_length. Row 0 is not made here.
  void find_rows(std::int64_t seq_length) {
    const std::int64_t first_row = std::max<std::int64_t>((first_token + seq_length - 1) / seq_length, 1);
    std::int64_t offset = first_row * seq_length - first_token;
    const std::size_t size = offset < tokens ? 2 * ((tokens - offset - 1) / seq_length + 1) : 0;
    rows.resize(size + 2);
    T* row = rows.data();
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      // Whether a document holds a row cannot be predicted, so the row is written anyway and kept if it does.
      const std::int64_t length = lengths[i];
      do {
        row[0] = static_cast<T>(first_document + i);
        row[1] = static_cast<T>(offset);
        const std::int64_t inside = (offset - length) >> 63;  // All ones, or zero.
        row += inside & 2;
        offset += inside & seq_length;
      } while (offset < length);
      offset -= length;
    }
    rows.resize(size);
  }
};

template <typename T>
void write_samples(const GptPlan& plan, std::span<const std::int32_t> documents,
                   std::span<const std::int32_t> lengths, OutputFile& out) {
  constexpr std::array<T, 2> kFirstRow = {0, 0};
  out.append(std::span<const T>(kFirstRow));
  std::array<Chunk<T>, kChunksInFlight> chunks;  // Leaving in order, they are free again in order.
  std::size_t started = 0;
  std::int64_t tokens = 0;
  const auto start = [&](tbb::flow_control& flow) {
    if (started * kChunkDocuments >= documents.size()) flow.stop();
    Chunk<T>* chunk = &chunks[started % kChunksInFlight];
    chunk->first_document = started++ * kChunkDocuments;
    return chunk;
  };
  const auto gather = [&](Chunk<T>* chunk) {
    chunk->gather(documents, lengths, plan.part.first_sequence);
    return chunk;
  };
  const auto place = [&](Chunk<T>* chunk) {
    chunk->first_token = std::exchange(tokens, tokens + chunk->tokens);
    return chunk;
  };
  const auto find_rows = [&](Chunk<T>* chunk) {
    chunk->find_rows(plan.seq_length);
    return chunk;
  };
  const auto write = [&](Chunk<T>* chunk) { out.append(std::span(chunk->rows)); };

  if (documents.size() <= kChunkDocuments) return write(find_rows(place(gather(chunks.data()))));
  constexpr auto kInOrder = tbb::filter_mode::serial_in_order;
  constexpr auto kParallel = tbb::filter_mode::parallel;
  using Item = Chunk<T>*;
  in_parallel([&] {
    tbb::parallel_pipeline(kChunksInFlight, tbb::make_filter<void, Item>(kInOrder, start) &
                                                tbb::make_filter<Item, Item>(kParallel, gather) &
                                                tbb::make_filter<Item, Item>(kInOrder, place) &
                                                tbb::make_filter<Item, Item>(kParallel, find_rows) &
                                                tbb::make_filter<Item, void>(kInOrder, write));
  });
}

// A partial last sample ends at the last token.
template <typename T>
void write_all_samples(const GptPlan& plan, std::span<const std::int32_t> documents,
                       std::span<const std::int32_t> lengths, OutputFile& out) {
  write_samples<T>(plan, documents, lengths, out);
  if (!plan.keeps_partial_sample) return;
  std::array<T, 2> row = {static_cast<T>(documents.size() - 1),
                          lengths[documents.back() - plan.part.first_sequence] - 1};
  out.append(std::span<T>(row));
}

template <typename T>
void write_shuffle(const GptPlan& plan, NumpyRandom& random, OutputFile& out) {
  const WorkArray<T> memory(plan.samples / plan.repeats);
  const std::span<T> order = memory.span();
  for (std::int64_t repeat = 0; repeat < plan.repeats; ++repeat) {
    shuffle_samples(plan, random, order);
    out.append(order);
  }
}

std::uint64_t memory_to_build(const GptPlan& plan) {
  const std::uint64_t documents = plan.document_index.rows;
  const double in_flight = std::min(1.0, double{kChunkDocuments * kChunksInFlight} / documents);
  return (plan.part.sequences + documents) * sizeof(std::int32_t) + plan.shuffle_index.file_bytes() +
         static_cast<std::uint64_t>(in_flight * plan.sample_index.file_bytes());
}

void write_gpt_indices(const GptPlan& plan, OutputFile& document_index, OutputFile& sample_index,
                       OutputFile& shuffle_index) {
  const WorkArray<std::int32_t> lengths(plan.part.sequences);
  const WorkArray<std::int32_t> documents(plan.document_index.rows);
  NumpyRandom random(plan.seed);
  run_together(
      plan, [&] { shuffle_documents(plan, random, documents.span()); },
      [&] { read_lengths(plan, lengths.span()); });

  const auto samples = plan.sample_index.type == NpyType::kInt64 ? write_all_samples<std::int64_t>
                                                                 : write_all_samples<std::int32_t>;
  const auto shuffle =
      plan.shuffle_index.type == NpyType::kInt64 ? write_shuffle<std::int64_t> : write_shuffle<std::uint32_t>;
  run_together(
      plan, [&] { samples(plan, documents.span(), lengths.span(), sample_index); },
      [&] { shuffle(plan, random, shuffle_index); }, [&] { document_index.append(documents.span()); });
}

}  // namespace

void read_lengths(const DatasetPlan& plan, std::span<std::int32_t> lengths) {
  const File idx = File::open(plan.source->location + ".idx");
  idx.read_at(IdxLayout::lengths_at() + plan.part.first_sequence * sizeof(std::int32_t),
              std::as_writable_bytes(lengths));
  plan.source->check_unchanged(idx.status());
  std::int64_t tokens = 0;
  std::int32_t shortest = 0;
  for (const std::int32_t length : lengths) {
    tokens += length;
    shortest = std::min(shortest, length);
  }
  if (shortest < 0 || tokens != plan.part.tokens) {
    throw Error(std::format(
        "{}: sequences {} to {} span {} tokens by their offsets, but their lengths {}. The file is damaged: "
        "copy or preprocess it again",
        idx.path(), plan.part.first_sequence, plan.part.first_sequence + plan.part.sequences - 1,
        plan.part.tokens, shortest < 0 ? "include a negative one" : std::format("add up to {}", tokens)));
  }
}

void shuffle_documents(const GptPlan& plan, NumpyRandom& random, std::span<std::int32_t> documents) {
  const auto sequences = static_cast<std::size_t>(plan.part.sequences);
  for (const auto epoch : documents | std::views::chunk(sequences)) {
    std::ranges::iota(epoch, static_cast<std::int32_t>(plan.part.first_sequence));
  }
  const std::size_t apart = plan.samples_before_last_epoch ? sequences : 0;
  random.shuffle(documents.first(documents.size() - apart));
  random.shuffle(documents.last(apart));
}

GptPlan plan_gpt_dataset(const SplitPart& part, std::int64_t seq_length, std::optional<std::int64_t> samples,
                         bool keeps_partial_sample, std::int64_t repeats) {
  // A sample has one token more than `seq_length`, which is also the next sample's first.
  const auto samples_in = [&](std::int64_t epochs) { return (epochs * part.tokens - 1) / seq_length; };
  GptPlan plan;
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
  plan.tokens_per_epoch = part.tokens;
  plan.tokens_per_sample = static_cast<double>(seq_length);
  plan.memory_bytes = memory_to_build(plan);
  plan.repeats = repeats;
  plan.epochs *= repeats;
  plan.samples *= repeats;
  plan.shuffle_index.rows *= repeats;
  plan.write_arrays = [windows = Windows(plan)](const DatasetPlan& complete, auto&... files) {
    write_gpt_indices({complete, windows}, files...);
  };
  return plan;
}

}  // namespace dcp::index
