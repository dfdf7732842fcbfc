// A kind of sample says how a dataset's tokens become samples: what the index cache stores for it, how many
// samples there are, and how a sample becomes the segments of a batch. The rest of the loader (splits,
// blends, steps, the cache's files, prefetching) is the same for every kind.
//
// To add a kind, implement this interface in a new folder under samples/, and name it in sample_kind_of().
//
// Thread safety: a kind has no state, so all its methods may run concurrently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/compact_batch.h"
#include "job/sources/source.h"
#include "samples/dataset_plan.h"

namespace dcp {

struct BatchOptions;

namespace index {
struct Record;
}

namespace batch {
class PinnedDataset;
struct Extent;
struct HeldExtent;
struct OpenDataset;
struct OpenedSet;
struct RankView;
struct Step;
struct TokenRules;
}  // namespace batch

namespace index {

// Works out how many samples the datasets of one job have, and which arrays the cache stores for them.
class DatasetPlanner {
 public:
  virtual ~DatasetPlanner() = default;

  // Plans enough whole epochs for `samples`. Without it, the plan has the set's epochs, or else one. It may
  // be called from for_each().
  virtual DatasetPlan plan(const SetRequest& set, const Source& source,
                           std::optional<std::int64_t> samples) = 0;
  // A parallel loop, on no more threads than can plan at once within the memory budget.
  virtual void for_each(std::size_t count, const std::function<void(std::size_t)>& work) const = 0;
  // The memory that the plans hold until their arrays are written.
  virtual std::uint64_t kept_bytes() const = 0;
};

class SampleKind {
 public:
  struct Traits {
    // The class in the names of cache files. It must never change.
    std::string_view cache_class;
    // Whether Megatron can read the cache files too.
    bool shares_cache_with_megatron = false;
    // Whether each epoch has its own shuffle, so that adding an epoch leaves the earlier ones as they are.
    bool shuffles_each_epoch = false;
    // Whether samples differ in length. They can then be packed, a batch has a padding mask, and a step is
    // read as a whole, because its totals and its packs depend on all its samples.
    bool has_variable_lengths = false;
    // This many consecutive samples belong together, as the two of a preference pair do. They are shuffled,
    // blended and packed as one, and always share a micro-batch.
    int group_size = 1;
  };

  virtual ~SampleKind() = default;

  virtual Traits traits() const = 0;

  // What is cached, and how many samples there are.

  // Throws UsageError for options that do not go with this kind.
  virtual void check_options(const DataOptions& options) const = 0;
  // What a set's samples are, in words. Cache names and loader states hold this text, so it must not change.
  virtual std::string describe(const Job& job, const SetRequest& set) const = 0;
  // Throws if the dataset cannot give this kind of sample. Otherwise it notes in `source` any further files
  // that the samples come from.
  virtual void examine(const IdxFile& idx, Source& source) const = 0;
  // The fewest tokens that give one sample.
  virtual std::int64_t min_tokens(const Job& job, const SetRequest& set) const = 0;
  // `job` and `sources` must outlive the planner and its plans.
  virtual std::unique_ptr<DatasetPlanner> make_planner(const Job& job, std::span<const SetRequest> sets,
                                                       const Sources& sources) const = 0;
  // The order in which a dataset's training samples go on from its history. `fresh` is its plan without one.
  virtual std::shared_ptr<const ContinuedOrder> continue_order(const DatasetPlan& fresh,
                                                               SourceHistory history,
                                                               const SampleLayout& layout) const = 0;

  // How samples become segments.

  // Checks a dataset when a loader first reads from it.
  virtual void check_opened(batch::PinnedDataset& dataset) const = 0;
  // Sets the ids that get special treatment, from the options and from `rules.facts`.
  virtual void choose_special_ids(const BatchOptions& options, batch::TokenRules& rules) const = 0;
  // The narrowest encoding that holds all the set's tokens.
  virtual batch::Encoding encoding(const Job& job, const SetRequest& set, const Record& record) const = 0;
  // One rank's part of all the micro-batches of a step, and of one of them.
  virtual std::vector<batch::CompactBatch> gather_step(const batch::OpenedSet& set,
                                                       const batch::RankView& view,
                                                       const batch::Step& step) const = 0;
  virtual batch::CompactBatch gather_microbatch(const batch::OpenedSet& set, const batch::RankView& view,
                                                const batch::Step& step, std::int64_t microbatch) const = 0;
  // One sample as a batch of one row.
  virtual batch::CompactBatch gather_sample(const batch::OpenedSet& set, const batch::RankView& view,
                                            std::int64_t sample) const = 0;
  // Where a sample's inputs and its last label are in its dataset's .bin file.
  virtual std::vector<batch::Extent> extents_of(const batch::OpenedSet& set, std::int64_t sample) const = 0;
  // The lengths of all ranks' samples, in the order in which the packing planner gets them.
  virtual std::vector<std::int32_t> lengths_of_step(const batch::OpenedSet& set, const batch::RankView& view,
                                                    const batch::Step& step) const = 0;

  // How tokens lead back to samples and ranks.

  // The dataset's samples that hold any of these tokens, and perhaps a few others. They are numbered like the
  // values of the shuffle index. The extents are in order, and do not overlap.
  virtual std::vector<std::int64_t> samples_with(const batch::OpenedSet& set,
                                                 const batch::OpenDataset& dataset,
                                                 std::span<const batch::Extent> extents) const = 0;
  // What each rank gets of some of a step's samples, which are in order. `views` has one view for each
  // context-parallel rank.
  virtual std::vector<batch::HeldExtent> held_extents(const batch::OpenedSet& set,
                                                      std::span<const batch::RankView> views,
                                                      const batch::Step& step,
                                                      std::span<const std::int64_t> samples) const = 0;
};

// Throws UsageError if the options ask for two kinds.
const SampleKind& sample_kind_of(const DataOptions& options);

}  // namespace index
}  // namespace dcp
