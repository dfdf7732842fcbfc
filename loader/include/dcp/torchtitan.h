// The parallel degrees and batch sizes in a torchtitan job's TOML file, with torchtitan's defaults.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <optional>
#include <string>

namespace dcp {

struct TorchtitanConfig {
  int dp_replicate = 1;
  int dp_shard = -1;  // -1 means all the ranks that the other degrees leave.
  int cp = 1;
  int tp = 1;
  int pp = 1;
  int local_batch_size = 8;
  int global_batch_size = -1;  // -1 means local_batch_size x the data-parallel size.
  int seq_len = 2048;
  int steps = 10000;

  // Returns dp_replicate x dp_shard. Throws UsageError if `world_size` is needed and missing, or does not
  // match the degrees.
  int data_parallel_size(std::optional<int> world_size) const;
};

TorchtitanConfig read_torchtitan_config(const std::string& path);

}  // namespace dcp
