// Batches of variable-length samples: padded rows, and packs in TransformerEngine's THD layout.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "files/stored_tokens.h"
#include "job/schedule.h"
#include "reader/opened_set.h"
#include "samples/documents/document_table.h"

namespace dcp::batch {

struct LocatedDocument {
  SampleId id;  // The documents of a best_fit pack share theirs.
  index::DocumentSample sample;
};

// The documents of consecutive samples, from the cached tables alone. Samples past the set's end have none.
std::vector<LocatedDocument> locate_documents(const OpenedSet& set, std::int64_t first_sample,
                                              std::int64_t count);

// A step's documents, in the order in which its planner gets them.
std::vector<LocatedDocument> locate_step(const OpenedSet& set, const RankView& view, const Step& step);
std::vector<std::int32_t> lengths_of(std::span<const LocatedDocument> documents);

// Every rank works out the whole step alone, and reads only its own tokens.
std::vector<CompactBatch> read_document_step(const OpenedSet& set, const RankView& view, const Step& step);

// See SampleKind::held_extents().
std::vector<HeldExtent> held_document_extents(const OpenedSet& set, std::span<const RankView> views,
                                              const Step& step, std::span<const std::int64_t> samples);

// One sample as a row of seq_length, or one best_fit pack.
CompactBatch read_document_sample(const OpenedSet& set, const RankView& whole, std::int64_t sample);

}  // namespace dcp::batch
