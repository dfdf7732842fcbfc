// Streams a dataset to disk in constant memory, and publishes it whole or not at all: until finish()
// returns, readers see the previous dataset or none. A writer that is destroyed unfinished leaves nothing.
// It holds the dataset's lease, so a second writer of the same prefix is refused.
//
// Thread safety: write() may run on many threads at once, and beside reserve(). No other calls may overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "dcp/dtype.h"
#include "dcp/manifest.h"

namespace dcp {

// A run of whole documents.
struct DocumentBlock {
  std::span<const std::byte> tokens;  // In the dataset's dtype.
  std::span<const std::int32_t> sequence_lengths;
  std::span<const std::uint32_t> sequences_per_document;
  std::span<const std::int8_t> modes = {};  // One for each sequence of a multimodal dataset.
};

class DatasetWriter {
 public:
  // A block's place in the dataset: the counts of all that comes before it.
  using Reservation = DatasetCounts;

  DatasetWriter(const std::string& prefix, DType dtype, bool multimodal = false);
  DatasetWriter(DatasetWriter&&) noexcept;
  DatasetWriter& operator=(DatasetWriter&&) noexcept;
  ~DatasetWriter();

  // One sequence at a time, buffered. T must be the dataset's dtype.
  template <typename T>
  void add_sequence(std::span<const T> tokens, std::int8_t mode = 0) {
    add_sequence_bytes(std::as_bytes(tokens), is_dtype<T>(dtype()), mode);
  }
  void end_document();

  // Blocks at a time. reserve() fixes the order and does no I/O; write() then stores the same block.
  Reservation reserve(const DocumentBlock& block);
  void write(const Reservation& place, const DocumentBlock& block);

  DType dtype() const;
  // Replaces any dataset with this prefix.
  Manifest finish(Provenance provenance = {});

 private:
  void add_sequence_bytes(std::span<const std::byte> tokens, bool type_matches, std::int8_t mode);

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
