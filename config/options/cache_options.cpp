// The options for the index cache.
#include "options/rows.h"

namespace dcp::config {

void add_cache_rows(OptionTable& table, Settings& settings) {
  DataOptions& data = settings.loader.data;
  table.group("Index cache", kJobs);
  table
      .add("--data-cache-path DIR", data.data_cache_path,
           "The folder that holds the shuffle and blend indices.")
      .default_is("PREFIX/cache/GPTDataset_indices");
  const auto set_version = [&data](const Option&, const std::string& version) {
    data.megatron_version = megatron_version_named(version);
  };
  table.add_parsed(
      "--megatron-version VERSION", set_version,
      "The job's release of megatron-core: 0.19, 0.20, 0.21 or main. Releases name their cache files "
      "differently. Without this option, the files get every release's names.");
  table.add(
      "--per-dataset-sequences-path FILE", data.per_dataset_sequences_path,
      "Megatron's JSON file with the number of sequences in each dataset. dcp-prepare-cache writes it, and a "
      "loader checks it.");
  table.add("--dataloader-fast-cache-load", settings.loader.dataloader_fast_cache_load,
            "Makes a loader fail at once if the cache is not ready, instead of building it.");
  table
      .add("--workers", data.builder_threads,
           "The number of threads that build the cache, or that search the datasets.")
      .default_is("one for each core that the process may use");
  const auto set_budget = [&data](const Option& option, const std::string& size) {
    data.memory_budget_bytes = parse_size(option, size);
  };
  table
      .add_parsed("--memory-budget SIZE", set_budget,
                  "Limits the memory of the indices that are built at the same time, for example to 16GB.")
      .default_is("half of the memory")
      .python_type("int | str");
  table.add(
      "--object-storage-cache-path DIR", data.object_storage_cache_path,
      "The local folder that holds the .idx files of datasets in object storage. Such datasets need it.");
  const auto set_cache_size = [&data](const Option& option, const std::string& size) {
    data.object_storage_cache_bytes = parse_size(option, size);
  };
  table
      .add_parsed(
          "--object-storage-cache-size SIZE", set_cache_size,
          "Keeps up to this much of the tokens that were fetched from object storage in that folder too, for "
          "example 500GB. Later epochs and the node's other ranks then read them from there.")
      .default_is("no tokens are kept")
      .python_type("int | str");
  table.add("--chat-template", data.chat_template, "Changes only the names of Megatron's cache files.")
      .hidden();
  table.add("--use-gigatoken", data.use_gigatoken, "Changes only the names of Megatron's cache files.")
      .hidden();
}

}  // namespace dcp::config
