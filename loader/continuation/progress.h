// Works out how far each source of a training set has been read, and when it will begin to repeat.
#pragma once

#include <cstdint>
#include <span>

#include "cache/record.h"
#include "continuation/blend_lookup.h"
#include "continuation/standing.h"
#include "dcp/continuation.h"
#include "order/plan.h"

namespace dcp::index {

// Where each source stood when the set began.
std::vector<Standing> standings_of(const Job& job, const SetRequest& set, const Record& record);

// At a position of the run that lies within `set`. It reads no dataset, so a training loop may ask often.
RunProgress progress_at(const Job& job, const SetRequest& set, std::span<const Standing> standings,
                        const BlendLookup& blend, std::int64_t position);

// The same for prepare_cache(), with the figures that need a replay. `built` is null in a dry run.
RunProgress planned_progress(const Job& job, const SetPlan& plan, const Record* built, std::int64_t position);

}  // namespace dcp::index
