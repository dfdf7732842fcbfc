// Reads a part of a dataset, decodes it a few thousand tokens at a time, and searches the text while it is in
// the processor's cache. It skips the tokens that a filter rules out. It can stop at any point and go on
// later.
//
// Thread safety: a Scanner belongs to one thread at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "dcp/internal/token_locator.h"
#include "scan/corpus.h"
#include "text/text_window.h"

namespace dcp::finding {

using Clock = std::chrono::steady_clock;

// A hit that still lacks its dataset's name, its origin and its steps.
struct ScannedHit {
  Hit hit;
  TokenRun run;
  std::int64_t sequence = 0;  // The document's first.
  std::int64_t dataset_sequences = 0;

  std::size_t memory_bytes() const { return sizeof(ScannedHit) + hit.context.size(); }
};

struct ScannedHits {
  std::vector<ScannedHit> hits;
  std::size_t memory_bytes = 0;
};

class Scanner {
 public:
  // The options must outlive the scanner.
  explicit Scanner(const FindOptions& options);

  void start(CorpusPart part);
  // Returns true at the end of the part. It stops earlier at the deadline, or once `found` has `max_bytes`.
  bool scan(Clock::time_point deadline, std::size_t max_bytes, ScannedHits& found);

  // These cover all the parts that this scanner has had.
  std::uint64_t done_bytes() const { return done_bytes_; }
  const std::vector<QueryCount>& counts() const { return counts_; }

 private:
  struct QueryHit {
    std::uint32_t query = 0;
    std::size_t size = 0;
  };

  void decode(std::int64_t max_tokens);
  // Returns the stored tokens from `first` up to the end of a block, which has at least one.
  std::span<const std::byte> tokens_from(std::int64_t first);
  void skip_to_next_candidate(const TokenFilter& filter);
  void search_next_text();
  void report_next_offset(ScannedHits& found);
  ScannedHit describe(const QueryHit& query_hit, const TextWindow::Document& document,
                      std::size_t offset) const;

  const FindOptions& options_;
  const std::size_t context_bytes_;
  std::vector<QueryCount> counts_;
  std::vector<std::uint64_t>
      last_document_of_query_;      // The value of `document_tag_` at the query's last hit.
  std::uint64_t document_tag_ = 0;  // It goes up for each document with a match.
  std::int64_t tagged_document_ = -1;
  std::uint64_t done_bytes_ = 0;

  CorpusPart part_;  // Its first document is the next one to start.
  std::int64_t next_token_ = 0;
  std::int64_t document_end_token_ = 0;
  std::int64_t end_token_ = 0;
  ByteBuffer block_;
  std::uint64_t block_offset_bytes_ = 0;
  std::int64_t candidate_ = -1;  // The last token that has passed the filter.
  std::size_t step_tokens_ = 0;  // How many tokens to decode next.

  TextWindow window_;
  std::size_t searched_ = 0;  // All matches that start before this offset of the window have been found.
  std::vector<Match> matches_;
  std::size_t next_match_ = 0;
  std::vector<QueryHit> hits_at_offset_;
};

}  // namespace dcp::finding
