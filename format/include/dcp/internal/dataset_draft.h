// A dataset in the making, in a folder of its own (see docs/reference/formats.md). A draft outlives its
// process: it can be reopened at any extent that was synced. Sealing gives it an index, checksums and a
// manifest, after which publishing takes only renames.
//
// Thread safety: write() and sync() may run on many threads at once, and beside reserve().
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dcp/dataset_index.h"
#include "dcp/dataset_writer.h"
#include "dcp/internal/checksum_draft.h"
#include "dcp/internal/growing_file.h"
#include "dcp/internal/origins_writer.h"

namespace dcp {

// What a run of documents adds to a draft.
struct DraftExtent {
  DatasetCounts counts;
  Checksum tokens;

  void append(const DraftExtent& next) {
    counts += next.counts;
    tokens.append(next.tokens);
  }
};

class DatasetDraft {
 public:
  // Keeps `kept` of what the folder holds, and drops the rest.
  DatasetDraft(const std::string& directory, DType dtype, bool multimodal = false,
               const DraftExtent& kept = {});
  // Whether the folder's files are long enough to be reopened at this extent.
  static bool holds(const std::string& directory, const DraftExtent& extent);
  // Whether its tokens also have the extent's checksum. This reads them.
  static bool is_intact(const std::string& directory, const DraftExtent& extent);

  // The paths of the files that it takes to reopen a draft without modes, or to append it to another.
  static std::vector<std::string> unsealed_files(const std::string& directory);

  // reserve() fixes a block's place and does no I/O.
  DatasetCounts reserve(const DocumentBlock& block);
  DraftExtent write(const DatasetCounts& place, const DocumentBlock& block);
  // These copy to the end, on all cores.
  DraftExtent append_draft(const std::string& directory, const DraftExtent& extent);
  // Each sequence that no document covers becomes a document.
  DraftExtent append_dataset(const DatasetIndex& index);

  // Takes the origins for seal(). Unlike the documents, they are not kept when a draft is reopened.
  OriginsWriter& origins() { return origins_; }

  // Makes a leading part that has been written durable.
  void sync(const DraftExtent& extent);
  // `whole` is all that was written.
  Manifest seal(const DraftExtent& whole, Provenance provenance);

  // Whether a draft is sealed and not yet fully published.
  static bool is_sealed(const std::string& directory);
  // Replaces any dataset at `prefix`. If it is interrupted, calling it again completes it.
  static void publish(const std::string& directory, const std::string& prefix);

 private:
  Checksum copy_tokens(const std::string& path, std::uint64_t size_bytes);
  Checksum write_index(GrowingFile& file, ChecksumDraft& checksums, const DatasetCounts& counts) const;

  const std::string directory_;
  const DType dtype_;
  GrowingFile tokens_;
  ChecksumDraft token_checksums_;
  // The index's arrays cannot be placed until the counts are known, so they wait in files of their own.
  const File lengths_;
  const File document_sizes_;
  const std::optional<File> modes_;
  OriginsWriter origins_;
  DatasetCounts reserved_;
};

}  // namespace dcp
