// What all the readers of one sample set share, and what a rank wants of each batch. Thread-safe.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dcp/batch_reader.h"
#include "loader/batch/batch_pool.h"
#include "loader/batch/set_files.h"
#include "loader/batch/token_rules.h"

namespace dcp::batch {

struct Share {
  std::vector<Slice> slices;  // Of each row.
  bool whole = true;          // Whether packs stay unsliced.
  int cp_size = 1;
  int cp_rank = 0;
  bool inputs = true;   // tokens and position_ids
  bool targets = true;  // labels and loss_mask

  std::int64_t columns() const { return slices.front().length * std::ssize(slices); }
  bool needs_tokens() const { return inputs || targets; }
  Batch empty_batch(std::int64_t rows) const {
    Batch batch;
    batch.rows = rows;
    batch.columns = columns();
    batch.local_cp_size = cp_size;
    batch.local_cp_rank = cp_rank;
    return batch;
  }
};

struct OpenedSet {
  // `job` has `set`.
  OpenedSet(const BatchOptions& options, std::shared_ptr<const index::Job> job, const index::SetRequest& set);

  std::int64_t samples() const { return files.record().samples; }
  // Expands gathered tokens into the fields that `share` asks for. `batch` has its shape.
  template <typename Token>
  void fill(Batch& batch, const Share& share, const Token* compact, std::span<const Segment> segments) const;

  const std::shared_ptr<const index::Job> job;
  const index::SetRequest& set;
  mutable SetFiles files;
  const TokenRules rules;
  const bool fits_16_bits;  // Whether the compact tokens can be that narrow.
  const BatchPool pool;
};

}  // namespace dcp::batch
