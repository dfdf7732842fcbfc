// One entry of the cache: a description and the arrays beside it, for a dataset's split or for a blend.
// Different entries may be used on different threads, unless they are twins.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/megatron_names/description.h"
#include "cache/output_file.h"
#include "cache/record.h"
#include "dcp/staging_directory.h"

namespace dcp::index {

struct Entry {
  enum class State {
    kMissing,
    kUnchecked,  // The files exist, but no record describes them.
    kStale,      // The files or their source changed after they were recorded.
    kReused,
    kAdopted,  // Was unchecked or stale, and equals a fresh build.
    kStaged,
    kBuilt,
    kLinked,  // Has its twin's arrays, as hard links or copies.
  };

  // Sets the state from the files, and from an earlier record if there is one.
  void inspect(const EntryRecord* recorded, bool source_unchanged);
  bool needs_work() const { return state < State::kReused; }
  bool has_ready_twin() const { return twin != nullptr && !twin->needs_work(); }
  // Compares the existing files with those of a ready twin, or else with a fresh build that is only hashed.
  // Returns whether this entry or its twin became ready.
  bool adopt();
  // Links the arrays of a ready twin into the staging folder, or else builds them there.
  void stage(const StagingDirectory& staging);
  std::vector<std::string> file_names() const;
  void publish(const StagingDirectory& staging);
  // Why the entry needs work, as a sentence.
  std::string problem() const;

  std::string subject;  // Names the entry to users.
  std::string directory;
  const Description* description = nullptr;
  std::span<const std::string_view> endings;
  std::uint64_t memory_bytes = 0;
  std::uint64_t disk_bytes = 0;
  std::function<void(std::span<OutputFile> arrays)> write_arrays;
  std::stop_token stop;
  Entry* twin = nullptr;  // The same arrays under the names of other Megatron releases.

  State state = State::kMissing;
  bool replaces_files = false;
  EntryRecord record;
};

}  // namespace dcp::index
