// What all the readers of one sample set share, and what a rank wants of each batch. Thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "batch/batch_pool.h"
#include "cache/warm_start.h"
#include "continuation/blend_lookup.h"
#include "continuation/state.h"
#include "dcp/batch_reader.h"
#include "dcp/internal/compact_batch.h"
#include "dcp/internal/pack_layout.h"
#include "files/set_files.h"
#include "job/schedule.h"
#include "job/sources/token_rules.h"
#include "samples/sample_kind.h"
#include "steering/masked_documents.h"

namespace dcp::batch {

// Which rows of a step are one rank's, which part of each row or pack, and which fields.
struct RankView {
  Rows rows = {};
  std::optional<PackingOptions> packing = {};
  std::vector<Slice> slices;  // Of each row.
  // With --pad-to-multiple-of, it gives the slices for a micro-batch from the length of its longest sample.
  std::function<std::vector<Slice>(std::int64_t longest)> narrow_slices = {};
  PackShape shape = {.whole = true};
  int cp_size = 1;
  int cp_rank = 0;
  Fields fields;

  // The number by which a packing plan knows this rank.
  int dp_cp_rank() const { return static_cast<int>(rows.dp_rank) * cp_size + cp_rank; }
  std::int64_t columns() const { return slices.front().length * std::ssize(slices); }
};

// 16 bits if all the datasets store their tokens in 16 bits, and else 32.
Encoding narrowest_encoding(const index::Record& record);

index::StartPolicy start_policy(const BatchOptions& options);

struct OpenedSet {
  // `job` has `set`. `earlier` is null at the start of a job, and else the pin that it started with.
  OpenedSet(const BatchOptions& options, std::shared_ptr<const index::Job> job, const index::SetRequest& set,
            const index::Pin* earlier);

  std::int64_t samples() const { return files.record().samples; }
  index::CachedSet cached() const { return {*job, set, files.record()}; }
  CompactBatch empty_batch(const RankView& view, std::int64_t rows) const;

  const std::shared_ptr<const index::Job> job;
  const index::SetRequest& set;
  mutable SetFiles files;
  const TokenRules rules;
  const MaskedDocuments masked;
  const index::StoredBlend blend;
  const Encoding encoding;
  const BatchPool pool;
};

}  // namespace dcp::batch
