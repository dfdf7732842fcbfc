// The documents of a sample set that carry no loss. Their tokens stay where they are, so no sample moves.
// Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cache/record.h"
#include "dcp/continuation.h"
#include "files/pinned_dataset.h"
#include "job/job.h"

namespace dcp::batch {

class MaskedDocuments {
 public:
  // Only training is masked. Throws for a dataset or a document that does not exist.
  MaskedDocuments(std::span<const DocumentId> documents, const index::Job& job, const index::SetRequest& set,
                  const index::Record& record);

  bool empty() const { return sources_.empty(); }
  // Whether this token of a source's .bin file is in a masked document. `dataset` is that source, opened.
  bool covers(std::int64_t source, const OpenDataset& dataset, std::int64_t token) const;
  // Sets kNoLossFlag in a run of one document's tokens, which starts at `first_token`, if that document is
  // masked.
  void mark(std::int64_t source, const OpenDataset& dataset, std::int64_t first_token,
            std::span<std::int32_t> tokens) const;
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Source {
    std::vector<std::int64_t> documents;
    // Where each document starts and ends, in order. They are looked up when the source is first read.
    mutable std::vector<std::int64_t> edges;
    mutable std::atomic<bool> has_edges = false;
    mutable std::mutex mutex;
  };

  std::map<std::int64_t, Source> sources_;
  std::vector<std::string> warnings_;
};

}  // namespace dcp::batch
