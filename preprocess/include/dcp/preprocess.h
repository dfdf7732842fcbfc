// preprocess() turns a corpus into Megatron datasets, one for each JSON key (see docs/guides/preprocess.md).
//
// The output is the same for any number of workers or tasks. A dataset appears only when it is complete. If a
// call fails or is killed, the same call resumes from the last checkpoint.
//
// Thread safety: calls may run at once and share a tokenizer; a second one with the same output is refused.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dcp/chat.h"
#include "dcp/error.h"
#include "dcp/manifest.h"
#include "dcp/tokenizer.h"

struct ArrowArrayStream;

namespace dcp {

// One of the processes that share a job.
struct Task {
  int count = 1;
  // If there is no index, or if `count` differs from the job's first launch, the task takes any unfinished
  // parts.
  std::optional<int> index;
};

// Reads the task from the environment variables of Open MPI, MPICH, srun or a Slurm job array. Throws
// UsageError if none of them is set.
Task task_from_environment();

struct Progress {
  std::uint64_t done_bytes = 0;   // Counts the input as it is stored, before decompression.
  std::uint64_t total_bytes = 0;  // This is 0 for a pipe.
  std::uint64_t resumed_bytes = 0;
};

inline constexpr std::uint64_t kMaxRecordBytes = 1 << 30;

struct PreprocessOptions {
  std::vector<std::string> inputs;  // Files, folders, globs, and "-" for standard input.
  // An alternative to `inputs` that supplies record batches through Arrow's C stream interface. Such a job
  // cannot be resumed. dcp calls the stream from any thread, one call at a time. The caller must release it.
  ArrowArrayStream* arrow_stream = nullptr;
  // Another alternative to `inputs`, which dcp calls in the same way. The function returns some whole lines
  // of JSONL, or an empty string at the end. The records need only the fields in `keys`.
  std::function<std::string(const std::vector<std::string>& keys)> read_lines;
  // The datasets are named PREFIX_KEY_document. If this is empty, PREFIX is the name of the only input,
  // without its extensions.
  std::string output_prefix;
  std::vector<std::string> json_keys = {"text"};
  // If this is set, the records are conversations, and the dataset gets a loss mask (see
  // docs/guides/chat.md). A JSON key other than the default then names the list of messages.
  std::optional<ChatOptions> chat;
  bool append_eod = false;
  bool prepend_bos = false;
  bool skip_bad_records = false;
  std::uint64_t max_record_bytes = kMaxRecordBytes;
  bool overwrite = false;
  int workers = 0;  // 0 uses all the cores that this process may run on.
  std::optional<Task> task;
  bool merge = true;  // If false, each task's part becomes a separate dataset.

  // The amount of input between checkpoints. Work continues while a checkpoint is being stored.
  std::uint64_t checkpoint_bytes = 96 << 20;
  // Called often, on any thread, one call at a time.
  std::function<void(const Progress&)> on_progress;
  // Once this is true, the call stores a checkpoint and throws Interrupted.
  const std::atomic<bool>* stop = nullptr;
};

class Interrupted : public Error {
 public:
  using Error::Error;
};

struct PreprocessReport {
  enum class Outcome {
    kWritten,
    kUpToDate,
    kShareDone,  // This task has finished its part, and another task will complete the datasets.
  };
  struct Dataset {
    std::string json_key;
    std::string prefix;          // For a job that does not merge, this is the folder of the shards.
    std::string data_args_path;  // The file that lists those shards.
    DatasetCounts counts;
    std::optional<SupervisionCounts> supervision = {};  // Set for chat data.
  };

  Outcome outcome = Outcome::kWritten;
  std::vector<Dataset> datasets;  // Empty for kShareDone.
  std::vector<int> unfinished_tasks;
  DType dtype = DType::kUInt16;
  std::optional<std::int32_t> bos_id;  // Each id is set only if that token was written.
  std::optional<std::int32_t> eod_id;
  std::uint64_t input_files = 0;
  std::uint64_t skipped_records = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts;   // As in the manifest.
  std::string rejects_path;  // Empty unless records were skipped.
  std::vector<std::string> notes;

  // The members below describe only this call, not earlier runs of the job.
  Progress progress;
  int workers = 0;
  struct SerialSeconds {
    double reading = 0;     // Opening files, and decoding those that must be read from the front.
    double ordering = 0;    // Reserving and accounting for each chunk.
    double publishing = 0;  // Merging, writing the index, syncing and renaming.
  } serial_seconds;
};

PreprocessReport preprocess(const PreprocessOptions& options, const Tokenizer& tokenizer);

}  // namespace dcp
