// The files of one dataset in a sample set: its pair, its loss mask, their checksums, and its cached indices.
// Thread-safe.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "dcp/checked_reader.h"
#include "dcp/npy.h"
#include "files/pooled_file.h"

namespace dcp::batch {

// Keeps a dataset's files open while it lives. It belongs to one thread.
struct OpenDataset {
  const std::string* prefix = nullptr;
  IdxLayout layout;
  OpenFile<CheckedReader> idx;
  OpenFile<CheckedReader> bin;
  OpenFile<CheckedReader> mask;  // Only for --sft.
  OpenFile<NpyArray> document_index;
  OpenFile<NpyArray> sample_index;
  OpenFile<NpyArray> shuffle_index;
};

[[noreturn]] void fail_damaged(const OpenDataset& dataset, std::int64_t sample);

// What all the files of a set are opened with. It must outlive them.
struct FileContext {
  const index::Pin pin;
  const Access index_access;
  const Access bin_access;
  const HandlePool pool;
};

// The arrays of a cache entry, in the order of `endings`.
std::deque<PooledFile<NpyArray>> arrays_of(const FileContext& context, const std::string& directory,
                                           const index::EntryRecord& entry,
                                           std::span<const std::string_view> endings, Access access);

class PinnedDataset {
 public:
  // `prefix` must outlive this.
  PinnedDataset(const FileContext& context, const std::string& prefix, const std::string& cache_directory,
                const index::DatasetRecord& record);

  OpenDataset open();
  // Opens the cached indices and the checksums, so that removing them later does no harm.
  void open_derived_files();

  void check_documents_cover_sequences();

  // Whether only times show that the dataset's own files are unchanged.
  bool lacks_checksums() const { return !checksums_ || (mask_ && !mask_checksums_); }
  // These throw if an open file has been written over in place.
  void check_data_not_overwritten();
  void check_cache_not_overwritten();

 private:
  using Checksums = std::optional<PooledFile<BlockChecksums>>;
  using Data = std::optional<PooledFile<CheckedReader>>;

  void add_checksums(Checksums& checksums, const std::string& prefix, const index::Stamp& stamp) const;
  void add_data(Data& data, std::string name, const index::Stamp& stamp, PairFile part, Checksums& checksums,
                Proof without_checksums) const;

  const FileContext& context_;
  const std::string& prefix_;
  const IdxLayout layout_;
  Checksums checksums_;
  Checksums mask_checksums_;
  Data idx_;
  Data bin_;
  Data mask_;
  std::deque<PooledFile<NpyArray>> arrays_;
};

}  // namespace dcp::batch
