// What dcp records about a dataset, in PREFIX.dcp/manifest.json (see docs/reference/formats.md).
// Datasets that other tools wrote have none, and everything works without it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dcp/checksum.h"
#include "dcp/dtype.h"
#include "dcp/tokenizer_info.h"

namespace dcp {

struct InputRecord {
  std::string path;
  std::uint64_t size_bytes = 0;
  std::int64_t modified_ns = 0;

  bool operator==(const InputRecord&) const = default;
};

// How often each kind of event happened, by the kind's name. A kind that never happened has no entry.
using NamedCounts = std::map<std::string, std::uint64_t>;

inline void add_counts(const NamedCounts& part, NamedCounts& total) {
  for (const auto& [name, count] : part) total[name] += count;
}

// How a dataset was made. The writer's caller supplies it.
struct Provenance {
  std::optional<TokenizerInfo> tokenizer;
  bool bos_written = false;
  bool eod_written = false;  // Whether every non-empty document ends with `tokenizer->eod_id`.
  std::string json_key;
  std::vector<InputRecord> inputs;
  // A fingerprint of the inputs and settings, by which a rerun recognizes its own output.
  std::string job = {};
  std::uint64_t skipped_records = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts = {};  // What was left out of chat records, for example "dropped_reasoning".
  // Whether each document is a preference pair, whose two sequences are the chosen and the rejected chat.
  bool preference_pairs = false;
  // Whether the dataset was written with a loss mask, without which its prompts would be trained on too.
  bool loss_mask = false;

  bool operator==(const Provenance&) const = default;
};

struct DatasetCounts {
  std::uint64_t documents = 0;
  std::uint64_t empty_documents = 0;  // Documents that have no sequence.
  std::uint64_t sequences = 0;
  std::uint64_t tokens = 0;

  DatasetCounts& operator+=(const DatasetCounts& other);
  bool operator==(const DatasetCounts&) const = default;
};

// Identifies a file without reading all of it. In an older manifest, either member may be missing.
struct FileFingerprint {
  std::int64_t modified_ns = 0;
  std::string sample;  // From sampled_fingerprint().

  static FileFingerprint of(const std::string& path);
};

struct Manifest {
  DType dtype = DType::kUInt16;
  DatasetCounts counts;
  Checksum bin;
  Checksum idx;
  Provenance provenance;
  FileFingerprint bin_fingerprint = {};
  FileFingerprint idx_fingerprint = {};
  std::optional<Checksum> origins = {};  // The checksum of the origins file, if the dataset has one.

  // Returns whether the files have the recorded sizes. read_current_manifest() checks more than the sizes.
  bool describes(std::uint64_t idx_bytes, std::uint64_t bin_bytes) const {
    return idx.size_bytes == idx_bytes && bin.size_bytes == bin_bytes;
  }
  // Equal datasets have equal manifests, whenever they were written.
  bool operator==(const Manifest& other) const {
    return dtype == other.dtype && counts == other.counts && bin == other.bin && idx == other.idx &&
           provenance == other.provenance;
  }
};

// Returns an absolute prefix that names the same files, even if `prefix` ends in "/" or ".".
std::string absolute_prefix(const std::string& prefix);

// Returns PREFIX.dcp, the folder for everything that dcp adds. An extra file beside the .bin and .idx would
// break Megatron's merge tool.
std::string sidecar_directory(const std::string& prefix);
std::string manifest_path(const std::string& prefix);

// Returns nothing if the dataset has no manifest. Throws Error if the manifest is damaged or comes from a
// later release.
std::optional<Manifest> read_manifest(const std::string& prefix);
Manifest read_manifest_file(const std::string& path);
// Works like read_manifest(), but also returns nothing if another tool has replaced the dataset and left the
// manifest behind. If a file has a new modification time, as a copy does, its sampled hash decides.
std::optional<Manifest> read_current_manifest(const std::string& prefix);

// Describes what is already at the prefix that a writer wants to write.
enum class ExistingOutput {
  kNothing,
  kOwn,         // This same job's output, unmodified.
  kUnfinished,  // This job was interrupted while publishing.
  kOtherJob,
  kForeign,  // Another tool wrote or changed it, and may have left a manifest behind.
};
// `job` is the fingerprint in Provenance::job. If a file has a new modification time, this function reads the
// whole file to compare its checksum.
ExistingOutput find_existing_output(const std::string& prefix, const std::string& job);

std::string to_json(const Manifest& manifest);

}  // namespace dcp
