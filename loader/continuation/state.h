// A loader's state, and the check that loading one keeps the order of the samples. See
// docs/reference/formats.md.
#pragma once

#include <cstdint>
#include <optional>

#include "cache/record.h"
#include "continuation/blend_lookup.h"
#include "continuation/history.h"
#include "dcp/continuation.h"
#include "job/job.h"

namespace dcp::index {

// A sample set whose cache is ready.
struct CachedSet {
  const Job& job;
  const SetRequest& set;
  const Record& record;
};

// `blend` is the set's. Without `step`, it is counted by the job's batch sizes.
LoaderState state_of(const CachedSet& cached, const BlendLookup& blend, std::int64_t position,
                     std::optional<std::int64_t> step = std::nullopt);

// Throws if this is no state, or one from a later release.
std::int64_t position_of(const LoaderState& state);
// Nothing for a state of version 1, and for the state of a validation or test set.
std::optional<RunRecord> run_record_of(const LoaderState& state);

// The values of RunRecord's members with these names.
std::uint64_t options_hash(const Job& job, const SetRequest& set);
std::uint64_t step_sizes_hash(const DataOptions& options);

// Throws, saying what changed, unless the set would go on from the state in the same order.
void check_same_order(const LoaderState& state, const CachedSet& cached);

// Whether the job can go on from the state with any changes. A state of version 1 does not allow that.
bool says_what_was_read(const LoaderState& state, const Job& job);
// Checks a `continue_from` that does not say what was read. Throws unless it amounts to a plain resume.
void check_plain_continuation(const LoaderState& state, const CachedSet& cached);

}  // namespace dcp::index
