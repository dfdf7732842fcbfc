// Yields one rank's micro-batches in order, while its own threads read ahead (see docs/loader.md). The
// batches are the same for any number of threads.
//
// Thread safety: one thread at a time may use a Loader, and its callbacks run on that thread. In a forked
// child it can only be destroyed; any other use throws.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dcp/batch_reader.h"
#include "dcp/device.h"

namespace dcp {

enum class LogLevel { kDebug, kInfo, kWarning };

struct LoaderOptions : BatchOptions {
  // With 0, the calling thread does all the reading. Otherwise more start if reads wait on storage.
  int num_workers = 2;
  // Default: a step's, and at least four for each thread, within 256 MB, or 64 MB on a device.
  int prefetch_batches = 0;
  // These training steps are left out. Their samples count as consumed, so every other step stays as it is.
  std::vector<StepRange> skip_steps;

  std::shared_ptr<Device> device;  // Default: host memory.

  // Gets progress, and the list of BatchReader::warnings().
  std::function<void(LogLevel, const std::string&)> log;
  bool log_all_ranks = false;  // Otherwise only rank 0 logs.
  // Called ten times a second while the caller waits for a batch. It may throw to end the wait; nothing is
  // lost.
  std::function<void()> while_waiting;
};

// Of what this rank has been handed since the Loader was made.
struct LoaderStats {
  std::int64_t steps = 0;
  std::int64_t batches = 0;
  std::int64_t tokens = 0;  // Slots, padding included.
  std::map<std::string, std::int64_t> samples_per_source;
  double wait_seconds = 0;
  int threads = 0;
  RunProgress progress;  // Of the whole run and all its ranks. It lists sources only for training.
};

class Loader {
 public:
  // Builds the index cache if it is missing or stale.
  explicit Loader(const LoaderOptions& options);
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  // Nothing at the end. An error in reading a batch is thrown when that batch's turn comes, and the next call
  // tries the same batch again, so no sample is ever skipped.
  //
  // A batch on a device is ready for the work that `stream` is given from now on, and its memory is reused
  // only after what `stream` was given while the batch was held. The stream must outlive batch and Device.
  std::optional<Batch> next_batch(Stream stream = nullptr);
  // The remaining micro-batches of the current step; none at the end. After an error, the next call returns
  // the whole of that same step.
  std::vector<Batch> next_step(Stream stream = nullptr);
  // What next_batch() and next_step() would return, without moving on. A caller whose own work on the batches
  // may fail calls advance() afterwards, with their number, and so loses none.
  std::optional<Batch> peek_batch(Stream stream = nullptr);
  std::vector<Batch> peek_step(Stream stream = nullptr);
  void advance(std::size_t batches);

  // The position after the last whole step that was returned.
  std::int64_t consumed_samples() const;
  std::int64_t steps_left() const;
  LoaderState state() const;
  // Goes on from a state that was saved on any grid. Throws, and stays where it was, if the order would
  // differ. To go on with other options, give the state to a new Loader as `data.continue_from`.
  void load_state(const LoaderState& state);

  LoaderStats stats() const;
  BatchReader reader() const;

 private:
  class Impl;
  struct Closer {
    void operator()(Impl* impl) const;
  };
  Impl& impl() const;

  std::unique_ptr<Impl, Closer> impl_;
};

}  // namespace dcp
