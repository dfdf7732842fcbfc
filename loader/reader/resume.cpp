#include "reader/resume.h"

#include <format>
#include <ranges>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "dcp/internal/float_text.h"
#include "dcp/internal/joined.h"
#include "job/weights.h"

namespace dcp::batch {
namespace {

constexpr std::int64_t kStateVersion = 1;

std::string fingerprint_of(const std::string& text) { return fingerprint(std::as_bytes(std::span(text))); }

// No path enters the state, so data may move.
std::string data_of(const index::Record& record) {
  std::string hashes;
  for (const index::DatasetRecord& dataset : record.datasets)
    hashes += dataset.idx.hash + dataset.bin.hash + dataset.mask.hash + " ";
  return std::format("{} datasets, {}", record.datasets.size(), fingerprint_of(hashes));
}

std::string blend_of(const index::SetRequest& set, const index::Record& record) {
  if (set.mixing == index::Mixing::kSingle) return "none";
  if (set.mixing == index::Mixing::kUnweighted) return set.epochs ? "unweighted, in epochs" : "unweighted";
  // A longer run only extends a weighted blend, but reorders one of corpora.
  if (set.mixing == index::Mixing::kWeighted)
    return fingerprint_of(
        joined(index::normalized(set.list.weights) | std::views::transform(float_text), " "));
  return fingerprint_of(record.blend.files.at(1).hash + record.blend.files.at(2).hash);
}

std::string split_of(const index::SplitRule& rule, Split split) {
  return rule.divides() ? std::format("{} from {} to {}", name_of(split), float_text(rule.lower(split)),
                                      float_text(rule.upper(split)))
                        : std::string(name_of(split));
}

// Where epochs are shuffled one by one, more of them change nothing, so the shuffle index is left out.
std::string shuffle_of(const index::Job& job, const index::SetRequest& set, const index::Record& record) {
  std::string hashes;
  for (const index::DatasetRecord& dataset : record.datasets) {
    const std::vector<index::Stamp>& files = dataset.entry.files;
    hashes += files.at(1).hash + files.at(2).hash +
              (set.epochs || job.kind().traits().shuffles_each_epoch ? "" : files.at(3).hash);
  }
  return fingerprint_of(hashes);
}

template <typename T>
const T& entry(const LoaderState& state, const std::string& key) {
  const auto found = state.find(key);
  if (found == state.end() || !std::holds_alternative<T>(found->second)) {
    throw UsageError(
        std::format("this is not a dcp loader's state: its \"{}\" is missing or of the wrong type", key));
  }
  return std::get<T>(found->second);
}

}  // namespace

LoaderState state_of(const Reader& reader, std::int64_t consumed_samples) {
  const OpenedSet& set = reader.set();
  const DataOptions& options = set.job->options;
  const index::Record& record = set.files.record();
  return {{"version", kStateVersion},
          {"consumed_samples", consumed_samples},
          {"phase_start", set.set.first_sample},
          {"data", data_of(record)},
          {"blend", blend_of(set.set, record)},
          {"split", split_of(set.job->split_rule, set.set.split)},
          {"seed", std::to_string(options.seed)},
          {"seq_length", std::to_string(options.seq_length)},
          {"samples", set.job->sample_kind(set.set)},
          {"shuffle", shuffle_of(*set.job, set.set, record)}};
}

std::int64_t position_of(const LoaderState& state) {
  if (const auto version = entry<std::int64_t>(state, "version"); version != kStateVersion) {
    throw Error(std::format("the loader's state has version {}, and this dcp reads version {}. Upgrade dcp",
                            version, kStateVersion));
  }
  return entry<std::int64_t>(state, "consumed_samples");
}

void check_same_order(const LoaderState& state, const Reader& reader) {
  const std::int64_t position = position_of(state);
  const std::int64_t phase_start = reader.set().set.first_sample;
  if (position == phase_start) return;  // A new phase may have other data.
  const LoaderState own = state_of(reader, position);
  std::vector<std::string> changes;
  const auto compare = [&](const std::string& key, std::string_view what, bool shows_values) {
    const auto& before = entry<std::string>(state, key);
    const auto& now = entry<std::string>(own, key);
    if (before != now)
      changes.push_back(shows_values ? std::format("{} was {} and is now {}", what, before, now)
                                     : std::string(what));
  };
  compare("data", "the datasets, or their order in the data path, are not the same", false);
  compare("blend", "the blend is not the same", false);
  compare("split", "the split", true);
  compare("seed", "--seed", true);
  compare("seq_length", "--seq-length", true);
  compare("samples", "the kind of sample", true);
  if (const auto before = entry<std::int64_t>(state, "phase_start"); before != phase_start) {
    changes.push_back(
        std::format("its phase started at sample {} and now starts at {}", before, phase_start));
  }
  if (changes.empty()) compare("shuffle", "a run of this length shuffles the data differently", false);
  if (changes.empty()) return;
  throw Error(std::format(
      "cannot resume at sample {}, since the order of the samples would change: {}. Restore the "
      "settings, or start a new phase at this step with --phase-transition-iterations and another --seed",
      position, joined(changes, "; ")));
}

}  // namespace dcp::batch
