// The plain values with which a run is changed and steered: a loader's state, how far each source has been
// read, steps to skip and documents to mask. See docs/guides/changing-a-run.md.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace dcp {

// A position, fingerprints of all that decides the order, and what has been read from each source. It is the
// same on every rank, and always has the same keys.
using LoaderState = std::map<std::string, std::variant<std::int64_t, std::string>>;

// A state as a JSON object, as Python's json.dump() writes it. The file appears whole or not at all.
LoaderState read_state(const std::string& path);
void write_state(const std::string& path, const LoaderState& state);

struct SourceProgress {
  std::string prefix = {};
  std::int64_t tokens = 0;  // In one epoch.
  std::int64_t tokens_seen = 0;
  // True while Megatron's order shuffles several epochs of this source together. Any step may then repeat a
  // token.
  bool mixes_epochs = false;
  // The epochs in which every token has been read, and the tokens that the current epoch has left. For a
  // source that mixes epochs only prepare_cache() gives them, because they take as long to count as a cache
  // to build.
  std::optional<std::int64_t> epochs_done = {};
  std::optional<std::int64_t> tokens_left = {};
  // The first step that reads from the source's next epoch. Nothing if the phase ends first, or if it mixes
  // epochs.
  std::optional<std::int64_t> repeats_at_step = {};

  double epochs() const { return static_cast<double>(tokens_seen) / static_cast<double>(tokens); }
  bool operator==(const SourceProgress&) const = default;
};

// What all ranks together have read for training.
struct RunProgress {
  std::int64_t step = 0;
  std::int64_t consumed_samples = 0;
  std::optional<std::int64_t> changed_at_step = {};  // The last change, if the run has had one.
  std::vector<SourceProgress> sources = {};          // In the order of the data path.
  std::int64_t dropped_sources = 0;  // Read earlier, and not in this job. They keep their places.

  bool operator==(const RunProgress&) const = default;
};

// Both ends are included.
struct StepRange {
  // "120" or "120-135". Throws UsageError for other text.
  static StepRange parse(std::string_view text);

  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct DocumentId {
  std::string dataset = {};   // A prefix.
  std::int64_t document = 0;  // From 0.
};

// Reads a JSONL file whose lines have the keys `dataset` and `document`. Other keys are ignored.
std::vector<DocumentId> read_document_list(const std::string& path);

}  // namespace dcp
