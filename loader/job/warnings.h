// The one list of what is allowed, as in Megatron, but seldom meant. The commands, C++ and Python all give
// it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/index_cache.h"
#include "job/job.h"
#include "job/sources/token_facts.h"

namespace dcp::index {

inline constexpr std::string_view kPhaseRepeatsSamples =
    "as in Megatron, each phase reads its datasets from the start, so with the same --seed it can repeat an "
    "earlier phase's samples. Give each phase its own seed, or go on with --continue-from";

// What a plan and a cache record both know about a sample set.
struct SetSummary {
  std::int64_t samples = 0;
  std::vector<DocumentCounts> documents;  // For each dataset.
  TokenFacts tokens;
};

std::vector<std::string> warnings_for(const Job& job, const SetRequest& set, const SetSummary& summary);

}  // namespace dcp::index
