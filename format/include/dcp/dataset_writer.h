// DatasetWriter streams a dataset to disk in constant memory. Until finish() returns, readers see the
// previous dataset or none. A writer that is destroyed before finish() leaves no files. It holds the
// dataset's lease, so a second writer of the same prefix is refused.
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

// Several consecutive whole documents.
struct DocumentBlock {
  std::span<const std::byte> tokens;  // In the dataset's dtype.
  std::span<const std::int32_t> sequence_lengths;
  std::span<const std::uint32_t> sequences_per_document;
  std::span<const std::int8_t> modes = {};  // One for each sequence of a multimodal dataset.
};

class DatasetWriter {
 public:
  // A block's position in the dataset, as the counts of everything before it.
  using Reservation = DatasetCounts;

  DatasetWriter(const std::string& prefix, DType dtype, bool multimodal = false);
  DatasetWriter(DatasetWriter&&) noexcept;
  DatasetWriter& operator=(DatasetWriter&&) noexcept;
  ~DatasetWriter();

  // Adds one sequence to the current document, through a buffer. T must match the dataset's dtype.
  template <typename T>
  void add_sequence(std::span<const T> tokens, std::int8_t mode = 0) {
    add_sequence_bytes(std::as_bytes(tokens), is_dtype<T>(dtype()), mode);
  }
  void end_document();

  // These two methods add whole blocks. reserve() fixes a block's position and does no I/O. write() then
  // stores that same block.
  Reservation reserve(const DocumentBlock& block);
  void write(const Reservation& place, const DocumentBlock& block);

  DType dtype() const;
  // Completes the dataset, and replaces any existing dataset with this prefix.
  Manifest finish(Provenance provenance = {});

 private:
  void add_sequence_bytes(std::span<const std::byte> tokens, bool type_matches, std::int8_t mode);

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
