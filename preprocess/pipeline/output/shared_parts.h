// Tasks that write to a URL need no shared disk. Each one works in a local folder of its own, and uploads its
// finished parts below PREFIX.dcp/ (see docs/reference/formats.md). The task that finds all the parts there
// downloads them, and then publishes as usual.
//
// These functions are for a job whose Job::shares_parts() is true.
#pragma once

#include <string>
#include <vector>

#include "pipeline/job.h"
#include "pipeline/plan.h"

namespace dcp {

// The tasks cannot agree on a plan through a file, so it depends only on what they all know.
Plan shared_plan(const Job& job);

// Uploads a finished part. Other tasks see it once all of it is there.
void share_part(const Job& job, int part);
bool is_part_shared(const Job& job, int part);
// Returns the numbers of the shared parts as texts, sorted as texts.
std::vector<std::string> list_shared_parts(const Job& job);
// Downloads the parts that this task's folder lacks.
void fetch_shared_parts(const Job& job);
// Makes a part count as unfinished again.
void withdraw_part(const Job& job, int part);
void remove_shared_parts(const Job& job);

}  // namespace dcp
