#include "dcp/batch_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "loader/batch/batch_pool.h"
#include "loader/batch/expand.h"
#include "loader/batch/gpt_samples.h"
#include "loader/batch/schedule.h"
#include "loader/batch/token_rules.h"
#include "loader/index/sequence_counts.h"

namespace dcp {
namespace {

using batch::Segment;
using batch::Slice;

// Where the document that holds token `from` ends, or `end` if that comes first.
template <typename Token>
std::int32_t end_of_document(const Token* row, std::int32_t from, std::int32_t end, std::int32_t eod) {
  constexpr std::int32_t kBlock = 32;  // A loop with no early exit becomes vector code.
  if (!std::in_range<Token>(eod)) return end;
  const auto id = static_cast<Token>(eod);
  for (; end - from >= kBlock; from += kBlock) {
    Token hits = 0;
#pragma GCC unroll 1
    for (const Token token : std::span<const Token, kBlock>(row + from, kBlock)) hits |= token == id ? 1 : 0;
    if (hits != 0) break;
  }
  return std::min(static_cast<std::int32_t>(std::find(row + from, row + end, id) - row) + 1, end);
}

// Adds a segment for each document's part of each slice. `row` holds the sample up to the last slice's end.
template <typename Token>
void add_documents(const Token* row, std::int64_t row_at, std::span<const Slice> slices, std::int32_t eod,
                   std::vector<Segment>& segments) {
  const std::int32_t row_end = slices.back().first + slices.back().length;
  std::int32_t begin = 0;
  std::int32_t end = end_of_document(row, 0, row_end, eod);
  for (const Slice& slice : slices) {
    for (std::int32_t at = slice.first; at < slice.first + slice.length;) {
      while (end <= at) end = end_of_document(row, begin = end, row_end, eod);
      const std::int32_t length = std::min(end, slice.first + slice.length) - at;
      segments.push_back({.first_token = row_at + at, .length = length, .first_position = at - begin});
      at += length;
    }
  }
}

void check_sequence_counts(const std::string& path, const index::SetRequest& set,
                           const index::Record& record) {
  const index::SequenceCounts counts(path);
  for (std::size_t i = 0; i < record.datasets.size(); ++i) {
    if (const auto problem = counts.problem_with(set.list.prefixes[i], record.datasets[i].layout)) {
      throw Error(*problem + ". Run dcp-prepare-cache with the job's flags to write it");
    }
  }
}

}  // namespace

class BatchReader::Impl {
 public:
  explicit Impl(const BatchOptions& options)
      : job(options.data),
        schedule(options, job),
        files(job, *schedule.set,
              {.check_everything = options.rank == 0, .may_build = !options.dataloader_fast_cache_load},
              options.mmap_bin_files),
        rules(batch::token_rules(options, files.record().tokens)),
        pool(schedule.rows, schedule.columns),
        size(schedule.batch_count(files.record().samples)),
        all_16_bit(std::ranges::all_of(files.record().datasets, [](const index::DatasetRecord& dataset) {
          return dataset.layout.dtype == DType::kUInt16;
        })) {
    if (options.rank == 0 && !options.data.per_dataset_sequences_path.empty()) {
      check_sequence_counts(options.data.per_dataset_sequences_path, *schedule.set, files.record());
    }
  }

  template <typename Token>
  Batch read(std::int64_t number) const {
    const auto compact = std::make_unique_for_overwrite<Token[]>(schedule.rows * tokens_per_row());
    const std::vector<Segment> segments = gather(schedule.first_sample(number), compact.get());
    Batch batch = pool.take();
    batch.step = schedule.first_step + number / schedule.microbatches_per_step;
    batch.microbatch = number % schedule.microbatches_per_step;
    batch::expand(compact.get(), segments, rules.mask, batch);
    return batch;
  }

  const index::Job job;
  const batch::Schedule schedule;
  mutable batch::SetFiles files;
  const batch::TokenRules rules;
  const batch::BatchPool pool;
  const std::int64_t size;
  const bool all_16_bit;

 private:
  // Positions that restart depend on all that comes before a slice. Otherwise a rank reads only its own
  // tokens.
  std::int64_t tokens_per_row() const {
    const Slice& last = schedule.slices.back();
    return rules.reset_after ? last.first + last.length + 1 : schedule.columns + std::ssize(schedule.slices);
  }

  // Reads the compact tokens of a batch, and returns its table of segments.
  template <typename Token>
  std::vector<Segment> gather(std::int64_t first_sample, Token* compact) const {
    batch::GptSampleCursor cursor(files, job.options.seq_length);
    std::vector<Segment> segments;
    for (std::int64_t row = 0; row < schedule.rows; ++row) {
      std::int64_t at = row * tokens_per_row();
      if (first_sample + row >= files.record().samples) {
        for (const Slice& slice : schedule.slices) {
          segments.push_back({.padding = slice.length, .first_position = slice.first});
        }
        continue;
      }
      cursor.seek(first_sample + row);
      if (rules.reset_after) {
        cursor.gather(0, std::span(compact + at, tokens_per_row()));
        add_documents(compact + at, at, schedule.slices, *rules.reset_after, segments);
        continue;
      }
      for (const Slice& slice : schedule.slices) {
        cursor.gather(slice.first, std::span(compact + at, slice.length + 1));
        segments.push_back({.first_token = at, .length = slice.length, .first_position = slice.first});
        at += slice.length + 1;
      }
    }
    return segments;
  }
};

BatchReader::BatchReader(const BatchOptions& options) : impl_(std::make_shared<const Impl>(options)) {}

std::int64_t BatchReader::microbatches_per_step() const { return impl_->schedule.microbatches_per_step; }

std::int64_t BatchReader::size() const { return impl_->size; }

std::uint64_t BatchReader::batch_bytes() const { return impl_->pool.batch_bytes(); }

Batch BatchReader::read(std::int64_t number) const {
  if (number < 0 || number >= size()) {
    throw UsageError(fmt::format("there is no batch {}; this rank has {}, counted from 0", number, size()));
  }
  return impl_->all_16_bit ? impl_->read<std::uint16_t>(number) : impl_->read<std::int32_t>(number);
}

}  // namespace dcp
