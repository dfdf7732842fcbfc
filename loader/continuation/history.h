// What a run has read from each source. Every order is a pure function of a seed, so a few numbers for each
// source say exactly which of its tokens were seen. See docs/guides/changing-a-run.md.
//
// These are plain values. States hold them as text, and later releases must replay them in the same way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/data_options.h"

namespace dcp::index {

// The options that decide how a source is cut into samples, and how those are shuffled.
struct SampleLayout {
  // States hold these numbers, so they must not change.
  enum class Kind { kGpt = 0, kDocuments = 1, kChats = 2 };

  static SampleLayout of(const DataOptions& options);
  // Options under which a source is cut in this way.
  DataOptions options() const;

  Kind kind = Kind::kGpt;
  std::int64_t seq_length = 0;
  std::uint32_t seed = 0;
  Overflow overflow = Overflow::kError;
  std::int32_t pack_tokens = 0;    // The size of a best_fit pack, or 0 without packs.
  std::int32_t pack_multiple = 0;  // In a pack, each sample is padded to a multiple of this number.

  bool operator==(const SampleLayout&) const = default;
};

// Consecutive samples that were read from one source under one layout.
struct Stint {
  SampleLayout layout = {};
  std::int64_t samples = 0;

  bool operator==(const Stint&) const = default;
};

struct SourceHistory {
  // Adds to the last stint if that went on in the same order.
  void add(const Stint& stint);

  std::uint64_t id = 0;  // See identify().
  // A hash of the split's bounds and the loss mask. The stints can be replayed only while it is unchanged.
  std::uint32_t selection = 0;
  // Set if the first stint was in Megatron's order: the samples that Megatron's indices were built for, which
  // decide how many epochs it shuffled together.
  std::optional<std::int64_t> megatron_samples = {};
  std::vector<Stint> stints = {};

  bool operator==(const SourceHistory&) const = default;
};

// All that a run read before one position. A run that reads epoch by epoch starts with an empty history.
struct History {
  // Null if the source has not been read.
  const SourceHistory* find(std::uint64_t id) const;
  // It covers all that the order of later samples depends on.
  std::string fingerprint() const;

  std::int64_t samples = 0;  // The position.
  std::int64_t steps = 0;
  // The samples of earlier phases that started their datasets again, as Megatron's phases do. Nothing records
  // which tokens those were.
  std::int64_t unknown_samples = 0;
  std::vector<SourceHistory> sources = {};  // Sorted by id. Sources that have been dropped stay in the list.

  bool operator==(const History&) const = default;
};

// What one source has given since the last change.
struct Draw {
  std::uint64_t id = 0;
  std::uint32_t selection = 0;
  std::optional<std::int64_t> megatron_samples = {};
  std::int64_t samples = 0;

  bool operator==(const Draw&) const = default;
};

// A run's position, as a loader's state holds it.
struct RunRecord {
  // The history up to the position.
  History whole() const;

  // Printable text with a checksum. decode() throws UsageError if the text is damaged.
  std::string encode() const;
  static RunRecord decode(std::string_view text);

  // The run up to its last change. Nothing means that the run is in Megatron's order.
  std::optional<History> earlier = {};
  std::int64_t first_sample = 0;  // Of the current phase.
  std::int64_t samples = 0;       // The position.
  std::int64_t steps = 0;
  SampleLayout layout = {};
  // Hashes of the current phase's options and of its batch sizes. They show whether a new job is a change.
  std::uint64_t options_hash = 0;
  std::uint64_t step_sizes_hash = 0;  // 0 if the training framework counts the steps.
  std::vector<Draw> draws = {};       // In the order of the data path.

  bool operator==(const RunRecord&) const = default;
};

// The first 64 bits of the text's fingerprint.
std::uint64_t short_hash(std::string_view text);

}  // namespace dcp::index
