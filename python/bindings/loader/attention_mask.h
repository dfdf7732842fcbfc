// Megatron's dense attention mask: for each row, queries x keys, true where attention is not allowed.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dcp/grid.h"

namespace dcp::python {

class AttentionMask {
 public:
  // `slices` are the queries that a row holds of a sample of `length` tokens.
  AttentionMask(std::span<const Slice> slices, std::int64_t length);

  std::size_t key_count() const { return length_; }
  // Each column's place in its sample.
  std::span<const std::int64_t> queries() const { return queries_; }

  // A query sees the keys from the start of its document, which `position_ids` gives, up to itself. Without
  // them it sees all from the start of the sample.
  std::unique_ptr<bool[]> make(std::int64_t rows, std::span<const std::int64_t> position_ids = {}) const;

 private:
  std::vector<std::int64_t> queries_;
  std::size_t length_;
};

}  // namespace dcp::python
