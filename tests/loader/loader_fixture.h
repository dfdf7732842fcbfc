// A small blend of GPT data, and ways to compare what loaders give.
#pragma once

#include <numeric>
#include <random>

#include "dcp/dataset_writer.h"
#include "dcp/loader.h"
#include "support/cpp/scratch.h"

namespace dcp::test {

using Values = std::vector<std::int64_t>;

// Each document counts up from a multiple of 100.
inline void write_dataset(const std::string& prefix, unsigned seed, int shift = 0) {
  std::mt19937 random(seed);
  DatasetWriter writer(prefix, DType::kUInt16);
  for (int document = 0; document < 300; ++document) {
    std::vector<std::uint16_t> tokens(random() % 60);
    std::ranges::iota(tokens, document * 100 + shift);
    writer.add_sequence<std::uint16_t>(tokens);
    writer.end_document();
  }
  writer.finish();
}

inline void append(Values& values, const Batch& batch) {
  for (std::size_t i = 0; i < batch.tokens.size(); ++i) {
    values.insert(values.end(),
                  {batch.tokens[i], batch.labels[i], batch.position_ids[i], batch.loss_mask[i] != 0});
  }
}

inline Values read_all(const LoaderOptions& options) {
  Values values;
  Loader loader(options);
  while (const std::optional<Batch> batch = loader.next_batch()) append(values, *batch);
  return values;
}

class LoaderTest : public ::testing::Test {
 protected:
  LoaderTest() {
    write_dataset(scratch_ / "a", 1);
    write_dataset(scratch_ / "b", 2);
    options_.data.data_path = {"3", scratch_ / "a", "1", scratch_ / "b"};
    options_.data.data_cache_path = scratch_ / "cache";
    options_.data.split = "1";
    options_.data.seq_length = 24;
    options_.data.global_batch_size = 16;
    options_.data.train_iters = 30;
    options_.micro_batch_size = 2;
  }

  Scratch scratch_;
  LoaderOptions options_;
};

}  // namespace dcp::test
