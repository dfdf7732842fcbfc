// The fields that the table of options fills. Most rows write straight into a library's option struct. The
// small structs here hold the other values, which a rule in resolve.h reads or which only one command needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dcp/config/option.h"
#include "dcp/find.h"
#include "dcp/loader.h"
#include "dcp/merge.h"
#include "dcp/preprocess.h"
#include "dcp/rerouter.h"

namespace dcp::config {

struct CorpusSettings {
  bool sft = false;
  ChatOptions chat;
  std::optional<std::int64_t> preview;
  bool distributed = false;
  std::optional<int> task_index;
  std::optional<int> task_count;
  // These four are Megatron's, and only decide which notes the summary has.
  int partitions = 1;
  std::optional<std::int64_t> max_documents;
  bool keep_sequential_samples = false;
  bool use_gigatoken = false;

  bool is_chat() const { return sft || chat.preference; }
};

struct InspectSettings {
  std::vector<std::string> prefixes;
  std::optional<std::int64_t> document;
  bool verify = false;
  bool add_checksums = false;
};

struct JobSettings {
  std::optional<std::int64_t> micro_batch_size;
  std::optional<std::int64_t> global_batch_size;
  std::optional<std::int64_t> max_seq_length_per_sample;
  int mtp_num_layers = 0;
  std::vector<std::string> skip_steps;
  std::vector<std::int64_t> sample_counts;  // For train, valid and test. A negative count means one epoch.
};

struct GridSettings {
  MegatronSizes sizes;
  std::string train_config;
  std::optional<int> world_size;
  bool inprocess_restart = false;
  std::optional<int> inprocess_active_world_size;
};

struct PackingSettings {
  std::string scheduler;
  bool dynamic_context_parallel = false;
  bool varlen_sbhd_validation = false;
  int layers_per_virtual_stage = 0;
  int virtual_stages = 1;
  std::string hybrid_layer_pattern;
  std::string fp8_recipe;
};

struct CostModelSettings {
  std::string model_config;
  ModelShape shape;
  std::optional<std::int64_t> full_attention_layers;
  int gpus_per_node = 8;
  CostModel coefficients;
};

struct PrepareCacheSettings {
  bool dry_run = false;
  bool check = false;
  std::optional<int> phase;
  std::string write_state;
};

struct BatchesSettings {
  std::optional<std::int64_t> step;  // Without it, --consumed-samples says where to start.
  std::int64_t steps = 1;
  bool decode = false;
};

struct PlanSettings {
  std::string lengths_path;
  int step = 0;
  int steps = 1;
  std::string svg_path;
  std::string fit_path;
};

struct FindSettings {
  // The command's first word is a text, unless a flag gives the queries. Its other words are datasets.
  std::optional<std::string> first_word;
  std::vector<std::string> prefixes;
  std::vector<std::string> texts;
  std::string queries_path;
  std::vector<std::string> json_keys = {"text"};
  FindOptions options;
};

// The fields that Python adds to a batch.
struct BatchFieldSettings {
  bool create_attention_mask = false;
  bool reset_attention_mask = false;
  // Megatron's datasets give `cu_seqlens` and `max_seqlen` for each row, and a blend gives `dataset_id`.
  bool cu_seqlens_by_row = false;
  bool dataset_id = false;
};

struct Settings {
  EntryPoint entry_point = kNoEntryPoint;
  GivenOptions given;

  // The libraries' own option structs.
  TokenizerOptions tokenizer;
  PreprocessOptions preprocess;
  MergeOptions merge;
  LoaderOptions loader;
  Route route = Route::kAllGather;

  CorpusSettings corpus;
  JobSettings job;
  GridSettings grid;
  PackingSettings packing;
  CostModelSettings cost_model;

  InspectSettings inspect;
  PrepareCacheSettings prepare_cache;
  BatchesSettings batches;
  PlanSettings plan;
  FindSettings find;
  BatchFieldSettings batch_fields;

  bool json = false;
  // The user passed a Megatron job's whole command line, so Megatron's own defaults apply to what it leaves
  // out.
  bool ignore_unknown = false;
  bool help = false;
  bool version = false;
};

}  // namespace dcp::config
