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

// Adds a document to each of `outputs`; or throws BadRecord and adds to none, so that they stay aligned.
// Other workers help with a long text.
void encode_record(const Record& record, const Job& job, Workers& workers,
                   std::span<EncodedDocuments> outputs);
// The same for chat data, with a document for each conversation or preference pair.
void encode_chat_record(const Record& record, const Job& job, Workers& workers,
                        std::span<EncodedDocuments> outputs, ChunkTally& tally);

}  // namespace dcp
