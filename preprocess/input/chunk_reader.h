// Turns chunks into records.
//
// Thread safety: a reader holds buffers and belongs to one worker.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "dcp/manifest.h"
#include "input/chunk.h"
#include "input/json/json_record.h"

namespace dcp {

struct Reject {
  std::uint64_t line = 0;  // From 1, within the chunk.
  std::string cause;
};

struct ChunkTally {
  // The number of lines or rows. After an exception, the last one counted is the one that failed.
  std::uint64_t lines = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts;
  std::vector<Reject> rejects;
};

class ChunkReader {
 public:
  // It may throw BadRecord.
  using Consumer = std::function<void(const Record&)>;

  // Unless bad records are skipped, the first of them ends the reading with its BadRecord.
  ChunkReader(const ReadSettings& settings, bool skip_bad_records, SpareMemory& spare);
  void read(const Chunk& chunk, const Consumer& consume, ChunkTally& tally);

 private:
  template <typename ReadRecord>
  void take(const ReadRecord& read_record, const Consumer& consume, ChunkTally& tally);
  void read_text(std::string_view text, const Consumer& consume, ChunkTally& tally);
  void read_range(const FileLines& range, const Consumer& consume, ChunkTally& tally);
  void reject_oversize(ChunkTally& tally);
  void reject(const BadRecord& fault, ChunkTally& tally) const;

  const ReadSettings& settings_;
  const bool skip_bad_records_;
  JsonRecordParser parser_;
  ByteBuffer buffer_;
  Record row_;
};

}  // namespace dcp
