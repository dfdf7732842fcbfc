// The parallel degrees and batch sizes in a torchtitan job's TOML file, with torchtitan's defaults.
//
// Thread safety: a plain value and a pure function.
#pragma once

#include <optional>
#include <string>

namespace dcp {

struct TorchtitanConfig {
  int dp_replicate = 1;
  int dp_shard = -1;  // -1: all the ranks that the other degrees leave.
  int cp = 1;
  int tp = 1;
  int pp = 1;
  int local_batch_size = 8;
  int global_batch_size = -1;  // -1: local_batch_size x the data-parallel size.
  int seq_len = 2048;
  int steps = 10000;

  // dp_replicate x dp_shard. Throws UsageError if it needs `world_size` and lacks it, or contradicts it.
  int data_parallel_size(std::optional<int> world_size) const;
};

TorchtitanConfig read_torchtitan_config(const std::string& path);

}  // namespace dcp
