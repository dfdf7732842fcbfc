#include "locate/sample_search.h"

#include <ranges>

#include "dcp/internal/parallel.h"
#include "locate/array_search.h"

namespace dcp::batch {
namespace {

// Returns the places in a source's shuffle index of the samples that may hold the wanted tokens.
NumberSet find_shuffled(const OpenedSet& set, std::size_t source, std::span<const Extent> wanted) {
  const OpenDataset dataset = set.files.open(source);
  const NumberSet samples(set.job->kind().samples_with(set, dataset, wanted));
  std::vector<std::int64_t> places;
  if (!samples.numbers().empty()) {
    for_each_row(dataset.shuffle_index, [&](std::int64_t place, const std::int64_t* sample) {
      if (samples.contains(*sample)) places.push_back(place);
    });
  }
  return NumberSet(std::move(places));
}

// A blend of corpora does not spread a dataset's samples evenly, and may shuffle them, so all of it is read.
std::vector<std::int64_t> search_whole_blend(const OpenedSet& set, std::span<const NumberSet> places) {
  const std::vector<OpenFile<NpyArray>> blend = set.files.open_blend();
  std::vector<std::int64_t> samples;
  for_each_row(blend[0], [&](std::int64_t sample, const std::int64_t* source) {
    if (*source < 0 || *source >= std::ssize(places) || places[*source].numbers().empty()) return;
    if (places[*source].contains(blend[1].at(sample))) samples.push_back(sample);
  });
  return samples;
}

}  // namespace

std::vector<std::int64_t> find_samples(const OpenedSet& set, std::span<const std::vector<Extent>> wanted) {
  std::vector<NumberSet> places(wanted.size());
  parallel_for(wanted.size(), [&](std::size_t source) {
    if (!wanted[source].empty()) places[source] = find_shuffled(set, source, wanted[source]);
  });
  if (set.files.record().draws.empty()) return places.front().numbers();
  if (set.set.mixing == index::Mixing::kCorpora) return search_whole_blend(set, places);

  std::vector<std::vector<std::int64_t>> by_source(wanted.size());
  parallel_for(wanted.size(), [&](std::size_t source) {
    for (const std::int64_t place : places[source].numbers()) {
      if (const std::optional<std::int64_t> sample = set.blend.find(source, place))
        by_source[source].push_back(*sample);
    }
  });
  auto samples = by_source | std::views::join | std::ranges::to<std::vector>();
  std::ranges::sort(samples);
  return samples;
}

}  // namespace dcp::batch
