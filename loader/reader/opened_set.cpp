#include "reader/opened_set.h"

#include <algorithm>
#include <ranges>

#include "cache/warm_start.h"
#include "dcp/error.h"
#include "job/sources/sequence_counts.h"

namespace dcp::batch {
namespace {

void check_sequence_counts(const std::string& path, const index::SetRequest& set,
                           const index::Record& record) {
  const index::SequenceCounts counts(path);
  for (const auto& [prefix, dataset] : std::views::zip(set.list.prefixes, record.datasets)) {
    if (const auto problem = counts.problem_with(prefix, dataset.layout)) {
      throw Error(*problem + ". Run dcp-prepare-cache with the job's flags to write it");
    }
  }
}

// The loaders of a job's splits never meet, so each looks at the others' first datasets.
void check_other_splits(const index::Job& job, const index::SetRequest& own, const index::TokenFacts& facts) {
  for (const index::SetRequest& set : job.sets) {
    const std::string& prefix = set.list.prefixes.front();
    if (prefix != facts.witness && set.split != own.split && prefix != own.list.prefixes.front())
      facts.covers(index::examine_source(job, prefix));
  }
}

index::Pin pin_of(const BatchOptions& options, const index::Job& job, const index::SetRequest& set,
                  const index::Pin* earlier) {
  const index::StartPolicy policy = start_policy(options);
  return earlier != nullptr ? index::pin_set(job, set, policy, *earlier) : index::pin_set(job, set, policy);
}

}  // namespace

index::StartPolicy start_policy(const BatchOptions& options) {
  return {.is_first_rank = options.rank == 0,
          .has_other_ranks = options.grid.world_size() > 1,
          .may_build = !options.dataloader_fast_cache_load};
}

Encoding narrowest_encoding(const index::Record& record) {
  const auto is_16_bit = [](const index::DatasetRecord& dataset) {
    return dataset.layout.dtype == DType::kUInt16;
  };
  return std::ranges::all_of(record.datasets, is_16_bit) ? Encoding::kUInt16 : Encoding::kInt32;
}

OpenedSet::OpenedSet(const BatchOptions& options, std::shared_ptr<const index::Job> given_job,
                     const index::SetRequest& given_set, const index::Pin* earlier)
    : job(std::move(given_job)),
      set(given_set),
      files(*job, set, pin_of(options, *job, set, earlier), options.mmap_bin_files),
      rules(token_rules(options, *job, set, files.record().tokens)),
      masked(options.mask_documents, *job, set, files.record()),
      blend(samples(), files.record().draws,
            [this](int array, std::int64_t first, std::span<std::int64_t> out) {
              files.open_blend().at(array).read(first, out);
            }),
      encoding(masked.empty() ? job->kind().encoding(*job, set, files.record()) : Encoding::kFlagged) {
  if (options.rank != 0 || earlier != nullptr) return;
  check_other_splits(*job, set, files.record().tokens);
  if (!options.data.per_dataset_sequences_path.empty()) {
    check_sequence_counts(options.data.per_dataset_sequences_path, set, files.record());
  }
}

CompactBatch OpenedSet::empty_batch(const RankView& view, std::int64_t rows) const {
  CompactBatch compact;
  compact.fields = view.fields;
  compact.rule = rules.mask;
  compact.batch.rows = rows;
  compact.batch.columns = view.columns();
  compact.batch.local_cp_size = view.cp_size;
  compact.batch.local_cp_rank = view.cp_rank;
  return compact;
}

}  // namespace dcp::batch
