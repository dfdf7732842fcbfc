// Turns a corpus into Megatron datasets, one for each key (see docs/preprocess.md).
//
// The bytes are the same for any number of workers or tasks. A dataset appears whole or not at all, and a
// call that failed or was killed goes on from its last checkpoint when it is repeated.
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
  // Without an index, or with a count other than the job began with, a task takes whatever is left to do.
  std::optional<int> index;
};

// From the variables of Open MPI, MPICH, srun or a Slurm job array. Throws UsageError if there are none.
Task task_from_environment();

struct Progress {
  std::uint64_t done_bytes = 0;   // Of input as it is stored,
  std::uint64_t total_bytes = 0;  // or 0 for a pipe.
  std::uint64_t resumed_bytes = 0;
};

inline constexpr std::uint64_t kMaxRecordBytes = 1 << 30;

struct PreprocessOptions {
  std::vector<std::string> inputs;  // Files, folders, globs, and "-" for standard input.
  // In place of `inputs`: record batches through Arrow's C stream interface. As with a pipe, the job cannot
  // be resumed. The stream is called from any thread, one call at a time, and is the caller's to release.
  ArrowArrayStream* arrow_stream = nullptr;
  // Also in place of `inputs`, and called in the same way. It returns some whole lines of JSONL, or nothing
  // at the end. The records need no other fields than those of `keys`.
  std::function<std::string(const std::vector<std::string>& keys)> read_lines;
  // The datasets are PREFIX_KEY_document. If empty, the name of the only input, without its extensions.
  std::string output_prefix;
  std::vector<std::string> json_keys = {"text"};
  // The records are conversations, and the dataset gets a loss mask (see docs/chat.md). A key other than the
  // default names their list of messages.
  std::optional<ChatOptions> chat;
  bool append_eod = false;
  bool prepend_bos = false;
  bool skip_bad_records = false;
  std::uint64_t max_record_bytes = kMaxRecordBytes;
  bool overwrite = false;
  int workers = 0;  // 0: the cores that this process may use.
  std::optional<Task> task;
  bool merge = true;  // Otherwise each task's share becomes a dataset of its own.

  // The input between checkpoints. One is stored while the next is gathered.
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
    kShareDone,  // This task has done its share, and another will publish the datasets.
  };
  struct Dataset {
    std::string json_key;
    std::string prefix;          // Or the folder of the shards,
    std::string data_args_path;  // which this file then lists.
    DatasetCounts counts;
    std::optional<SupervisionCounts> supervision = {};  // Of chat data.
  };

  Outcome outcome = Outcome::kWritten;
  std::vector<Dataset> datasets;  // Empty for kShareDone.
  std::vector<int> unfinished_tasks;
  DType dtype = DType::kUInt16;
  std::optional<std::int32_t> bos_id;  // Only those that are written.
  std::optional<std::int32_t> eod_id;
  std::uint64_t input_files = 0;
  std::uint64_t skipped_records = 0;
  std::uint64_t replaced_surrogates = 0;
  NamedCounts chat_counts;   // As in the manifest.
  std::string rejects_path;  // Empty unless records were skipped.
  std::vector<std::string> notes;

  // Of this call alone.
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
