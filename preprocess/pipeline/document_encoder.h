// Records to documents, by the rules of Megatron's preprocess_data.py.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dcp/dataset_writer.h"
#include "pipeline/workers.h"

namespace dcp {

// One chunk's documents for one dataset.
struct EncodedDocuments {
  explicit EncodedDocuments(SpareMemory& spare) : tokens(spare) {}

  ByteBuffer tokens;
  std::vector<std::int32_t> sequence_lengths;
  std::vector<std::uint32_t> sequences_per_document;

  DocumentBlock block() const { return {tokens.bytes(), sequence_lengths, sequences_per_document}; }
  void clear();
};

// Encodes the records of one chunk, on the calling worker. Other workers help with a long text.
class DocumentEncoder {
 public:
  DocumentEncoder(const Job& job, Workers& workers, std::span<EncodedDocuments> outputs);

  // Adds a document to each of the outputs; or throws BadRecord and adds to none, so that they stay aligned.
  // Short texts are encoded in batches, so the documents are complete only after flush().
  void add(const Record& record);
  void flush();

 private:
  void store_batch();

  const Job& job_;
  Workers& workers_;
  Worker& worker_;
  std::span<EncodedDocuments> outputs_;
  std::size_t batch_bytes_ = 0;
};

// Adds a document to each of `outputs` for each conversation or preference pair, or throws BadRecord.
void encode_chat_record(const Record& record, const Job& job, Workers& workers,
                        std::span<EncodedDocuments> outputs, ChunkTally& tally);

}  // namespace dcp
