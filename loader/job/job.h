// A job's options, checked and turned into the streams of samples that it asks for. No dataset is opened.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "continuation/history.h"
#include "dcp/data_options.h"
#include "dcp/internal/objects/object_cache.h"
#include "job/blend_list.h"
#include "job/split_rule.h"
#include "job/step_sizes.h"
#include "job/working_directory.h"

namespace dcp::index {

class SampleKind;

enum class Mixing { kSingle, kWeighted, kUnweighted, kCorpora };

// Megatron's releases build the same indices, but name the files in two ways. The numbers enter the names of
// records, so they must not change.
enum class Naming { k0_19 = 0, kSince0_20 = 1 };

// One stream of samples: a split, one phase of training, or one of several validation sets.
struct SetRequest {
  std::string name;
  Split split = Split::kTrain;
  Mixing mixing = Mixing::kSingle;
  BlendList list;
  std::optional<std::int64_t> samples;  // Nothing means one epoch.
  std::int64_t first_sample = 0;        // The samples of earlier phases.
  // With --epochs, `samples` is empty, and the set holds each sample exactly this many times.
  std::optional<std::int64_t> epochs = {};
  // Set if each source is read epoch by epoch, from where this history leaves it. Null means Megatron's
  // order.
  std::shared_ptr<const History> history = nullptr;
};

StepSizes step_sizes_of(const DataOptions& options, Split split);
// The same, counted on from the set's history.
StepSizes step_sizes_of(const DataOptions& options, const SetRequest& set);

inline constexpr std::string_view kMegatronSamples = "GPT";

struct Job {
  explicit Job(DataOptions given, WorkingDirectory given_start = WorkingDirectory::current());

  // Makes training one phase that starts where the history ends. Without a history, training is as the
  // options alone say. The job must have training data.
  void begin_with(const std::optional<History>& history);
  // Whether a count of samples for each source says what has been read, so that the run can be changed.
  bool can_continue() const {
    return !options.shuffle_sample_in_corpus && !options.epochs && !options.preference;
  }

  // Where a dataset's indices go, as the user typed it.
  std::string typed_directory_of(const std::string& prefix) const;
  // The same folder, as a path that can be opened now.
  std::string directory_of(const std::string& prefix) const {
    return start.resolve(typed_directory_of(prefix));
  }
  // Where a set's blend and record go.
  std::string directory_of(const SetRequest& set) const { return directory_of(set.list.prefixes.front()); }
  // Both namings. The first is that of the job's release, or 0.19's if it names none.
  std::array<Naming, 2> namings() const;
  // Named after all that decides the set's order, except for the data itself. Each naming has its own record.
  std::string record_name(const SetRequest& set, Naming naming) const;
  std::string record_path(const SetRequest& set, Naming naming) const {
    return directory_of(set) + "/" + record_name(set, naming);
  }
  // Under the first of namings().
  std::string record_name(const SetRequest& set) const { return record_name(set, namings().front()); }
  std::string record_path(const SetRequest& set) const { return record_path(set, namings().front()); }

  const SampleKind& kind() const;
  // How many consecutive samples of a set belong together. A best_fit sample is a pack, which holds whole
  // groups.
  int samples_per_group() const;
  // What a set's samples are, in words. Names and states hold this text, so it must not change.
  std::string sample_kind(const SetRequest& set) const;

  DataOptions options;
  WorkingDirectory start;  // Relative paths in the options start here.
  SplitRule split_rule;
  std::int64_t train_samples = 0;  // Of all phases.
  std::int64_t run_samples = 0;    // The same, unless the batch size was another before the run was changed.
  std::vector<SetRequest> sets;    // The phases of training come first, in order.
  std::shared_ptr<const ObjectCache> object_cache;  // It is null unless a dataset is in object storage.
};

}  // namespace dcp::index
