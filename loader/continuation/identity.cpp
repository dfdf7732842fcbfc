#include "continuation/identity.h"

#include <format>
#include <map>

#include "dcp/error.h"

namespace dcp::index {

std::vector<Draw> identify(const Job& job, std::span<const IdentifiedSource> sources) {
  std::map<std::string, int> listings;
  std::vector<Draw> draws;
  for (const auto& [stamps, sequences] : sources) {
    const std::string data = stamps->idx.hash + stamps->bin.hash;
    const std::int64_t end = job.split_rule.range(Split::kTrain, static_cast<std::int64_t>(sequences))[1];
    draws.push_back(
        {.id = short_hash(std::format("{} {}", data, listings[data]++)),
         .selection = static_cast<std::uint32_t>(short_hash(std::format("{} {}", end, stamps->mask.hash)))});
  }
  return draws;
}

std::vector<Draw> identify(const Job& job, const Record& record) {
  std::vector<IdentifiedSource> sources;
  sources.reserve(record.datasets.size());
  for (const DatasetRecord& dataset : record.datasets)
    sources.push_back({&dataset, dataset.layout.sequences});
  return identify(job, sources);
}

std::vector<SourceHistory> histories_of(const Job& job, const SetRequest& set,
                                        std::span<const Draw> sources) {
  const auto is_gpt = [](const SampleLayout& layout) { return layout.kind == SampleLayout::Kind::kGpt; };
  std::vector<SourceHistory> histories(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const SourceHistory* const history = set.history->find(sources[i].id);
    if (history == nullptr || history->stints.empty()) continue;
    if (is_gpt(history->stints.front().layout) != is_gpt(SampleLayout::of(job.options))) {
      throw Error(std::format(
          "{}: the run has read it as another kind of sample, so it cannot go on from there. Give --sft and "
          "--use-varlen-dataset as before, or leave the dataset out",
          set.list.prefixes[i]));
    }
    if (history->selection != sources[i].selection) {
      throw Error(
          std::format("{}: its part for training or its loss mask is not the one that the run has read, so "
                      "it cannot go on from there. Restore --split and the mask, or leave the dataset out",
                      set.list.prefixes[i]));
    }
    histories[i] = *history;
  }
  return histories;
}

}  // namespace dcp::index
