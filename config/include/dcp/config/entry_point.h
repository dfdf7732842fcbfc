// The commands and the Python calls that take options.
#pragma once

#include <string_view>

namespace dcp::config {

enum EntryPoint : unsigned {
  kNoEntryPoint = 0,

  kPreprocessCommand = 1U << 0,
  kInspectCommand = 1U << 1,
  kMergeCommand = 1U << 2,
  kPrepareCacheCommand = 1U << 3,
  kBatchesCommand = 1U << 4,
  kPlanCommand = 1U << 5,
  kFindCommand = 1U << 6,

  kPythonPreprocess = 1U << 16,
  kPythonLoader = 1U << 17,  // Both Loader and Dataset.
  kPythonRerouter = 1U << 18,
  kPythonPlan = 1U << 24,
  kPythonFind = 1U << 20,
};

// A set of entry points, joined with |.
using EntryPoints = unsigned;

inline constexpr EntryPoints kCommands = 0xFFFF;
inline constexpr EntryPoints kPython = ~kCommands;
inline constexpr EntryPoints kPreprocessing = kPreprocessCommand | kPythonPreprocess;
inline constexpr EntryPoints kFinding = kFindCommand | kPythonFind;
// These take the options that describe a training job's data.
inline constexpr EntryPoints kJobCommands =
    kPrepareCacheCommand | kBatchesCommand | kPlanCommand | kFindCommand;
inline constexpr EntryPoints kJobs = kJobCommands | kPythonLoader | kPythonFind;
// These take the options that decide a plan.
inline constexpr EntryPoints kPackers = kJobs | kPythonRerouter | kPythonPlan;

struct CommandInfo {
  EntryPoint entry_point;
  std::string_view name;
  std::string_view description;
};

inline constexpr CommandInfo kCommandInfos[] = {
    {kPreprocessCommand, "dcp-preprocess", "Tokenizes a corpus into Megatron's .bin and .idx files."},
    {kInspectCommand, "dcp-inspect", "Describes, verifies and decodes a dataset, whichever tool wrote it."},
    {kMergeCommand, "dcp-merge", "Concatenates datasets, as Megatron's merge_datasets.py does."},
    {kPrepareCacheCommand, "dcp-prepare-cache",
     "Builds a training job's index cache before the job starts. Megatron can read the same cache."},
    {kBatchesCommand, "dcp-batches", "Prints the batches that one rank of a training job reads."},
    {kPlanCommand, "dcp-plan", "Shows how each packing scheduler would place a step's samples on the ranks."},
    {kFindCommand, "dcp-find", "Finds a text in tokenized datasets, and the training steps that read it."},
};

struct PythonCallInfo {
  EntryPoint entry_point;
  std::string_view names;
  std::string_view typed_dict;  // The class in python/dcp_data/_keywords.py that lists the call's keywords.
  std::string_view parameters;  // Options that the call's signature names itself, separated by spaces.
};

inline constexpr PythonCallInfo kPythonCallInfos[] = {
    {kPythonPreprocess, "preprocess()", "PreprocessKeywords", "input"},
    {kPythonLoader, "Loader Dataset", "LoaderKeywords", "rank subset"},
    {kPythonRerouter, "Rerouter", "RerouterKeywords", "max_seqlen_per_dp_cp_rank route"},
    {kPythonPlan, "plan()", "PlanKeywords", "max_seqlen_per_dp_cp_rank"},
    {kPythonFind, "find() Search", "FindKeywords", ""},
};

const CommandInfo& command_info(EntryPoint command);

}  // namespace dcp::config
