// Recognises a source by its data, wherever it lies and whatever its place in the data path.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cache/record.h"
#include "continuation/history.h"
#include "job/job.h"

namespace dcp::index {

struct IdentifiedSource {
  const SourceStamps* stamps;
  std::uint64_t sequences;
};

// One Draw for each source of a training set, with no samples. The id is a hash of the .idx file and of a
// sample of the .bin file. Data that is listed twice is read twice, as in Megatron, so its second listing
// gets another id.
std::vector<Draw> identify(const Job& job, std::span<const IdentifiedSource> sources);
std::vector<Draw> identify(const Job& job, const Record& record);

// What the set's history says about each of its sources. Throws for a source that cannot go on under this
// job.
std::vector<SourceHistory> histories_of(const Job& job, const SetRequest& set, std::span<const Draw> sources);

}  // namespace dcp::index
