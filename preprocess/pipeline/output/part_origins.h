// The origins of each part's documents (see docs/reference/formats.md). A part counts documents from its own
// start, and lines from the start of each slice. It does not know how many lines come before its first slice,
// so the true numbers are worked out when all the parts are finished.
#pragma once

#include <deque>
#include <string>

#include "dcp/internal/origins_writer.h"
#include "pipeline/output/checkpoint.h"

namespace dcp {

std::string part_origins_path(const Job& job, int part);
// Returns whether the part's file holds all the origins that its checkpoint covers. This reads the file.
bool has_intact_origins(const Job& job, int part, const Checkpoint& checkpoint);

// Gives the drafts of a whole job the origins of all its parts. `parts` are their last checkpoints.
void gather_origins(const Job& job, const std::vector<Checkpoint>& parts, std::deque<DatasetDraft>& drafts);
// Adds the origins of one part, whose first document gets the number `first_document`.
void copy_part_origins(const Job& job, int part, const Checkpoint& finished, const PartStart& start,
                       std::uint64_t first_document, OriginsWriter& out);

}  // namespace dcp
