// What dcp records about a dataset, in PREFIX.dcp/manifest.json (see docs/formats.md).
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
  std::string job = {};  // A fingerprint of the inputs and settings, by which a rerun knows its own result.
  std::uint64_t skipped_records = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts = {};  // What was left out of chat records, for example "dropped_reasoning".
  // Whether each document is a preference pair, whose two sequences are the chosen and the rejected chat.
  bool preference_pairs = false;

  bool operator==(const Provenance&) const = default;
};

struct DatasetCounts {
  std::uint64_t documents = 0;
  std::uint64_t empty_documents = 0;  // Those without a sequence.
  std::uint64_t sequences = 0;
  std::uint64_t tokens = 0;

  DatasetCounts& operator+=(const DatasetCounts& other);
  bool operator==(const DatasetCounts&) const = default;
};

// Recognises a file without reading all of it. Older manifests lack either member.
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

  // Whether the sizes are the recorded ones. read_current_manifest() looks closer.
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

// PREFIX.dcp, the folder for everything that dcp adds. A stray file beside the pair would break Megatron's
// merge tool.
std::string sidecar_directory(const std::string& prefix);
std::string manifest_path(const std::string& prefix);

// Nothing if the dataset has no manifest. A damaged one, or one from a later release, is an Error.
std::optional<Manifest> read_manifest(const std::string& prefix);
Manifest read_manifest_file(const std::string& path);
// Like read_manifest(), but nothing also where another tool has replaced the pair and left the manifest
// behind. A file whose time is not the recorded one, such as a copy, is judged by its sample.
std::optional<Manifest> read_current_manifest(const std::string& prefix);

// What a writer finds at the prefix that it is to write.
enum class ExistingOutput {
  kNothing,
  kOwn,         // The result of this very job, as it was written.
  kUnfinished,  // This job was interrupted while publishing.
  kOtherJob,
  kForeign,  // Another tool wrote or changed it, and may have left a manifest behind.
};
// `job` is as in Provenance. This reads a file whose time is not the recorded one, for its checksum.
ExistingOutput find_existing_output(const std::string& prefix, const std::string& job);

std::string to_json(const Manifest& manifest);

}  // namespace dcp
