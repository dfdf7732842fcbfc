// The list of skipped records (see docs/reference/formats.md).
#pragma once

#include <string>
#include <vector>

#include "input/chunk_reader.h"
#include "pipeline/output/checkpoint.h"

namespace dcp {

// A part keeps its own list, with lines counted from the start of each slice.
std::string part_rejects_path(const Job& job, int part);
std::string encode_rejects(std::size_t input, std::uint64_t lines_before, const std::vector<Reject>& rejects);

// Joins the lists of all the parts, given their last checkpoints, in the job's folder.
void gather_rejects(const Job& job, const std::vector<Checkpoint>& parts);
std::string gathered_rejects_path(const Job& job);
// Moves that list to rejects_path(), if there is one.
void publish_rejects(const Job& job);
std::string rejects_path(const Job& job);
// The first entry of a gathered list as "file:line: cause", or nothing if there is no list.
std::optional<std::string> first_reject(const std::string& path);

}  // namespace dcp
