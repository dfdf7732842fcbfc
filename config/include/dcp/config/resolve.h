// The rules that turn parsed settings into what the libraries take. Each rule is defined in config/options,
// beside the rows that it reads. A rule throws UsageError if the options contradict each other.
//
// Thread safety: the functions may run concurrently.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dcp/chat_preview.h"
#include "dcp/config/settings.h"

namespace dcp::config {

// Resolves a training job's options, and reads the tokenizer if the options name one. A `grid` replaces the
// parallel sizes in the settings.
LoaderOptions resolve_job(const Settings& settings, const std::optional<Grid>& grid = std::nullopt);

CostModel resolve_cost_model(const Settings& settings, int tensor_parallel_size);

// `ranks` is the size of the Rerouter's group.
RerouteOptions resolve_rerouter(const Settings& settings, int ranks);

// Resolves the options of Python's plan(). A `grid` replaces the parallel sizes in the settings.
PackingOptions resolve_planner(const Settings& settings, const std::optional<Grid>& grid);

// Where dcp-plan gets the lengths of each step's samples: from a file, or from a training job.
struct LengthOptions {
  std::string lengths_path;
  std::int64_t global_batch_size = 0;  // With 0, the whole file is one step.
  std::int64_t seq_length = 0;         // Longer samples are truncated to it, unless it is 0.
  std::optional<BatchOptions> job;     // If this is set, the fields above are unused.
};

struct PlanOptions {
  LengthOptions lengths;
  PackingOptions packing;
};

PlanOptions resolve_plan(const Settings& settings);

// Reads the file of queries, if there is one, and adds what that leaves out to `notes`. The result has a job
// if the options describe one, and otherwise only datasets.
FindOptions resolve_find(const Settings& settings, std::vector<std::string>& notes,
                         const std::optional<Grid>& grid = std::nullopt);

struct PreprocessResult {
  std::unique_ptr<Tokenizer> tokenizer;
  PreprocessReport report;
  double loading_seconds = 0;
  double seconds = 0;
};

// Resolves the options, loads the tokenizer and preprocesses. The report gets a note for each option whose
// effect may surprise a Megatron user.
PreprocessResult run_preprocess(const Settings& settings);

struct PreviewResult {
  std::unique_ptr<Tokenizer> tokenizer;
  ChatPreview preview;
};

// Resolves the same options, but only encodes the first `max_records` chat records and writes nothing.
PreviewResult run_preview(const Settings& settings, std::size_t max_records);

}  // namespace dcp::config
