#include "dcp/torchtitan.h"

#include <toml++/toml.h>

#include <format>
#include <limits>

#include "dcp/error.h"
#include "dcp/text_file.h"

namespace dcp {

int TorchtitanConfig::data_parallel_size(std::optional<int> world_size) const {
  if (dp_shard == -1 && !world_size) {
    throw UsageError(
        "data_parallel_shard_degree is -1, or unset, which means the rest of the ranks: give --world-size");
  }
  // As doubles, these products cannot overflow, and they are exact wherever they can equal an int.
  const double others = 1.0 * dp_replicate * cp * tp * pp;
  const int shard = dp_shard == -1 ? static_cast<int>(world_size.value_or(0) / others) : dp_shard;
  const double ranks = others * shard;
  if (shard < 1 || ranks > std::numeric_limits<int>::max() || (world_size && ranks != *world_size)) {
    throw UsageError(std::format("replicate {} x shard {} x cp {} x tp {} x pp {} cannot make {}",
                                 dp_replicate, dp_shard, cp, tp, pp,
                                 world_size ? std::format("--world-size {}", *world_size) : "a job"));
  }
  return dp_replicate * shard;
}

TorchtitanConfig read_torchtitan_config(const std::string& path) {
  toml::table root;
  try {
    root = toml::parse(read_text_file(path));
  } catch (const toml::parse_error& error) {
    throw Error(
        std::format("{}:{}: not TOML in UTF-8: {}", path, error.source().begin.line, error.description()));
  }
  if (!root["parallelism"].is_table() && !root["training"].is_table()) {
    throw Error(
        std::format("{}: has neither [parallelism] nor [training]; give a torchtitan job's file", path));
  }

  const auto read = [&](const char* section, const char* key, int& target) {
    const toml::node* node = root[section][key].node();
    if (node == nullptr) return;
    const int value = node->is_integer() ? node->value<int>().value_or(0) : 0;
    // -1 has a meaning only where it is the default.
    if (value < 1 && (value != -1 || target != -1)) {
      throw Error(std::format("{}:{}: {} must be a whole number from 1 to 2147483647{}", path,
                              node->source().begin.line, key, target == -1 ? ", or -1" : ""));
    }
    target = value;
  };
  TorchtitanConfig config;
  // Earlier releases kept the degrees in the first two sections.
  for (const char* section : {"training", "experimental", "parallelism"}) {
    read(section, "data_parallel_replicate_degree", config.dp_replicate);
    read(section, "data_parallel_shard_degree", config.dp_shard);
    read(section, "context_parallel_degree", config.cp);
    read(section, "tensor_parallel_degree", config.tp);
    read(section, "pipeline_parallel_degree", config.pp);
  }
  read("training", "batch_size", config.local_batch_size);
  read("training", "local_batch_size", config.local_batch_size);
  read("training", "global_batch_size", config.global_batch_size);
  read("training", "seq_len", config.seq_len);
  read("training", "steps", config.steps);
  const auto balancer =
      root["parallelism"]["context_parallel_load_balancer"].value_or(std::string("headtail"));
  if (config.cp > 1 && balancer != "headtail") {
    throw Error(std::format("{}: context_parallel_load_balancer \"{}\" is not supported, only \"headtail\"",
                            path, balancer));
  }
  return config;
}

}  // namespace dcp
