// The threads, memory and disk space that this process may use.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "dcp/data_options.h"

namespace dcp::index {

// Runs `work`, and the parallel loops in it, on this many threads. 0 means the cores that this process may
// use.
void run_on_threads(int threads, const std::function<void()>& work);

void throw_if_stopped(const std::stop_token& stop);

// The machine's memory, or less under a container's or a batch job's limit.
std::uint64_t memory_limit_bytes();
std::uint64_t memory_budget_bytes(const DataOptions& options);
bool is_writable(const std::string& directory);
// Returns the free space on the filesystem of an existing folder, or nothing if the filesystem does not
// report it.
std::optional<std::uint64_t> free_disk_bytes(const std::string& directory);

}  // namespace dcp::index
