#include "order/corpus_order.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "job/weights.h"
#include "order/numpy_random.h"

namespace dcp::index {
namespace {

constexpr int kSampleBits = 48;

std::uint64_t packed(std::size_t file, std::int64_t sample) {
  return std::uint64_t{file} << kSampleBits | sample;
}

}  // namespace

CorpusOrder::CorpusOrder(const DataOptions& options, const std::vector<std::string>& corpora,
                         std::span<const std::int64_t> sizes, std::int64_t divisor)
    : memory_(std::ranges::fold_left(sizes, std::int64_t{0}, std::plus())),
      corpora_(group(corpora, sizes, memory_.span())),
      blender_(shares_of(corpora_, divisor)),
      counts_(sizes.size()) {
  parallel_for_each(corpora_, [&](const Corpus& corpus) { fill(corpus, options, sizes); });
}

std::vector<CorpusOrder::Corpus> CorpusOrder::group(const std::vector<std::string>& corpora,
                                                    std::span<const std::int64_t> sizes,
                                                    std::span<std::uint64_t> memory) {
  std::map<std::string, std::vector<std::size_t>> by_name;
  for (const auto& [file, name] : std::views::enumerate(corpora)) by_name[name].push_back(file);
  std::vector<Corpus> groups;
  for (auto& [name, files] : by_name) {
    std::size_t size = 0;
    for (const std::size_t file : files) size += sizes[file];
    groups.push_back({std::move(files), memory.first(size)});
    memory = memory.subspan(size);
  }
  return groups;
}

std::vector<double> CorpusOrder::shares_of(const std::vector<Corpus>& corpora, std::int64_t divisor) {
  std::vector<double> shares;
  shares.reserve(corpora.size());
  for (const Corpus& corpus : corpora) {
    shares.push_back(static_cast<double>(corpus.samples.size()) / static_cast<double>(divisor));
  }
  return normalized(shares);
}

void CorpusOrder::fill(const Corpus& corpus, const DataOptions& options,
                       std::span<const std::int64_t> sizes) {
  auto out = corpus.samples.begin();
  if (options.blend_sample_in_corpus) {
    std::vector<double> weights;
    weights.reserve(corpus.files.size());
    for (const std::size_t file : corpus.files) {
      weights.push_back(static_cast<double>(sizes[file]) / static_cast<double>(corpus.samples.size()));
    }
    Blender blender(weights);
    std::vector<std::int16_t> members;
    std::vector<std::int64_t> samples;
    while (out != corpus.samples.end()) {
      members.resize(std::min<std::size_t>(corpus.samples.end() - out, 8192));
      samples.resize(members.size());
      blender.draw(members, samples);
      for (std::size_t i = 0; i < members.size(); ++i) *out++ = packed(corpus.files[members[i]], samples[i]);
    }
  } else {
    for (const std::size_t file : corpus.files) {
      for (std::int64_t sample = 0; sample < sizes[file]; ++sample) *out++ = packed(file, sample);
    }
  }
  if (options.shuffle_sample_in_corpus) NumpyRandom(options.seed).shuffle(corpus.samples);
}

void CorpusOrder::draw(std::span<std::int16_t> files, std::span<std::int64_t> samples) {
  blender_.draw(files, samples);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::span<std::uint64_t> corpus = corpora_[files[i]].samples;
    // The weights are the corpora's exact shares, so only rounding could bring this about.
    if (static_cast<std::size_t>(samples[i]) >= corpus.size())
      throw Error("the blend runs past a corpus's end");
    const std::uint64_t entry = corpus[samples[i]];
    files[i] = static_cast<std::int16_t>(entry >> kSampleBits);
    samples[i] = static_cast<std::int64_t>(entry & ((std::uint64_t{1} << kSampleBits) - 1));
    ++counts_[files[i]];
  }
}

}  // namespace dcp::index
