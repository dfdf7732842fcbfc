// The sample order of Argonne's Megatron-DeepSpeed: files form corpora, and the corpora are blended.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dcp/data_options.h"
#include "dcp/internal/huge_array.h"
#include "order/blender.h"

namespace dcp::index {

class CorpusOrder {
 public:
  // For each file, its corpus and the number of samples that it gives, which is at least 1. The corpora's
  // sizes are divided by `divisor` before they are normalised, which decides how they round.
  CorpusOrder(const DataOptions& options, const std::vector<std::string>& corpora,
              std::span<const std::int64_t> sizes, std::int64_t divisor);

  // As Blender's methods, with files for datasets.
  void draw(std::span<std::int16_t> files, std::span<std::int64_t> samples);
  const std::vector<std::int64_t>& counts() const { return counts_; }

 private:
  struct Corpus {
    std::vector<std::size_t> files;
    std::span<std::uint64_t> samples;  // The file in the top 16 bits, and its sample in the rest.
  };

  static std::vector<Corpus> group(const std::vector<std::string>& corpora,
                                   std::span<const std::int64_t> sizes, std::span<std::uint64_t> memory);
  static std::vector<double> shares_of(const std::vector<Corpus>& corpora, std::int64_t divisor);
  static void fill(const Corpus& corpus, const DataOptions& options, std::span<const std::int64_t> sizes);

  HugeArray<std::uint64_t> memory_;
  std::vector<Corpus> corpora_;
  Blender blender_;
  std::vector<std::int64_t> counts_;
};

}  // namespace dcp::index
