// Where dcp-plan gets each step's sample lengths.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dcp/dataset_index.h"

namespace dcp::tools {

struct LengthOptions {
  std::string lengths_path;  // Either this or the next.
  std::string dataset_prefix;
  std::int64_t global_batch_size = 0;  // 0: the whole file of lengths.
  std::int64_t seq_length = 0;         // Longer samples are cut to it. 0: none are.
  std::int64_t seed = 0;
};

class LengthSource {
 public:
  explicit LengthSource(LengthOptions options);

  // A file's lengths are taken in order. A dataset's documents are drawn at random, by seed and step.
  std::vector<std::int32_t> read(std::int64_t step);
  std::int64_t samples_cut() const { return samples_cut_; }

 private:
  std::vector<std::int32_t> slice(std::int64_t step) const;
  std::vector<std::int32_t> draw(const DatasetIndex& index, std::int64_t step) const;

  LengthOptions options_;
  std::vector<std::int32_t> listed_;
  std::optional<DatasetIndex> index_;
  std::int64_t samples_cut_ = 0;
};

}  // namespace dcp::tools
