#include "loader/batch/opened_set.h"

#include <algorithm>

#include "dcp/error.h"
#include "loader/batch/expand.h"
#include "loader/index/sequence_counts.h"

namespace dcp::batch {
namespace {

void check_sequence_counts(const std::string& path, const index::SetRequest& set,
                           const index::Record& record) {
  const index::SequenceCounts counts(path);
  for (std::size_t i = 0; i < record.datasets.size(); ++i) {
    if (const auto problem = counts.problem_with(set.list.prefixes[i], record.datasets[i].layout)) {
      throw Error(*problem + ". Run dcp-prepare-cache with the job's flags to write it");
    }
  }
}

// The loaders of a job's splits never meet, so each looks at the others' first datasets.
void check_other_splits(const index::Job& job, const index::SetRequest& own, const index::TokenFacts& facts) {
  for (const index::SetRequest& set : job.sets) {
    const std::string& prefix = set.list.prefixes.front();
    if (prefix != facts.witness && set.split != own.split && prefix != own.list.prefixes.front())
      facts.covers(index::survey(job, prefix));
  }
}

bool is_16_bit(const index::DatasetRecord& dataset) { return dataset.layout.dtype == DType::kUInt16; }

}  // namespace

OpenedSet::OpenedSet(const BatchOptions& options, std::shared_ptr<const index::Job> given_job,
                     const index::SetRequest& given_set)
    : job(std::move(given_job)),
      set(given_set),
      files(*job, set,
            {.check_everything = options.rank == 0, .may_build = !options.dataloader_fast_cache_load},
            options.mmap_bin_files),
      rules(token_rules(options, files.record().tokens)),
      // Loss flags, and the filling of a partial sample, need more bits.
      fits_16_bits(!options.data.sft && !job->keeps_partial_sample(set) &&
                   std::ranges::all_of(files.record().datasets, is_16_bit)) {
  if (options.rank == 0) check_other_splits(*job, set, files.record().tokens);
  if (options.rank == 0 && !options.data.per_dataset_sequences_path.empty()) {
    check_sequence_counts(options.data.per_dataset_sequences_path, set, files.record());
  }
}

template <typename Token>
void OpenedSet::fill(Batch& batch, const Share& share, const Token* compact,
                     std::span<const Segment> segments) const {
  const bool has_padding = job->options.has_document_samples();
  if (!share.needs_tokens() && !has_padding) return;
  pool.allocate(batch);
  if (share.needs_tokens()) expand(compact, segments, rules.mask, batch);
  if (!share.inputs) batch.tokens = batch.position_ids = {};
  if (!share.targets) {
    batch.labels = {};
    batch.loss_mask = {};
  }
  if (!has_padding) {
    batch.padding_mask = {};
    return;
  }
  bool* at = batch.padding_mask.data();
  for (const Segment& segment : segments)
    at = std::fill_n(std::fill_n(at, segment.length, false), segment.padding, true);
}

template void OpenedSet::fill(Batch&, const Share&, const std::uint16_t*, std::span<const Segment>) const;
template void OpenedSet::fill(Batch&, const Share&, const std::int32_t*, std::span<const Segment>) const;

}  // namespace dcp::batch
