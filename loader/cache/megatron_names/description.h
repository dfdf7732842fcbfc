// The texts with which Megatron describes a cache entry, and the file names that it derives from them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/job.h"

namespace dcp::index {

// The endings of the file names of an entry.
inline constexpr std::array<std::string_view, 4> kDatasetFiles = {"description.txt", "document_index.npy",
                                                                  "sample_index.npy", "shuffle_index.npy"};
inline constexpr std::array<std::string_view, 3> kBlendFiles = {"description.txt", "dataset_index.npy",
                                                                "dataset_sample_index.npy"};

struct Description {
  std::string text;
  std::string stem;  // {md5}-{class}-{split}
};

inline std::string file_name(const std::string& stem, std::string_view ending) {
  return stem + "-" + std::string(ending);
}

// The tokenizer's part of a description. Without a tokenizer it is "null", which no Megatron job looks for.
std::string describe_tokenizer(const DataOptions& options, const TokenizerOptions* tokenizer, Naming naming);

// `history` is empty for a dataset in Megatron's order.
Description describe_dataset(const Job& job, const SetRequest& set, const std::string& prefix,
                             std::optional<std::int64_t> samples, const std::string& tokenizer,
                             const std::string& history = "");

// Without a `size`, the weights are whole numbers of samples.
Description describe_blend(const Job& job, const SetRequest& set, const std::vector<std::string>& datasets,
                           const std::vector<double>& weights, std::optional<std::int64_t> size);

}  // namespace dcp::index
