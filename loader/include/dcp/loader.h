// A Loader returns one rank's micro-batches in order, while its own threads read ahead (see
// docs/reference/loader.md). The batches are the same for any number of threads.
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
  // The initial number of reading threads. The loader adds more while reads wait on storage. With 0, the
  // calling thread does all the reading.
  int num_workers = 2;
  // How many micro-batches to read ahead. By default it is one step, and at least four for each thread,
  // within 256 MB of host memory or 64 MB on a device.
  int prefetch_batches = 0;
  // These training steps are left out. Their samples count as consumed, so every other step stays as it is.
  std::vector<StepRange> skip_steps;

  std::shared_ptr<Device> device;  // If null, batches are in host memory.

  // Receives progress messages, and the messages of BatchReader::warnings().
  std::function<void(LogLevel, const std::string&)> log;
  bool log_all_ranks = false;  // Otherwise only rank 0 logs.
  // The loader calls this function ten times a second while the caller waits for a batch. The function may
  // throw to end the wait, and no batch is lost.
  std::function<void()> while_waiting;
};

// Counts what this rank has received since the Loader was created.
struct LoaderStats {
  std::int64_t steps = 0;
  std::int64_t batches = 0;
  std::int64_t tokens = 0;  // Includes padding.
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

  // Returns the next micro-batch, or nothing at the end. If reading a batch fails, the call that would return
  // that batch throws. The next call tries the same batch again, so no sample is ever skipped.
  //
  // On a device, any work that you queue on `stream` after this call may use the batch. The batch's memory is
  // reused only after the work that was queued while you held the batch. The stream must outlive both the
  // batch and the Device.
  std::optional<Batch> next_batch(Stream stream = nullptr);
  // Returns the remaining micro-batches of the current step, or none at the end. After an error, the next
  // call returns the whole of the same step.
  std::vector<Batch> next_step(Stream stream = nullptr);
  // These methods return the same as next_batch() and next_step(), but do not move the position. If your own
  // work on the batches can fail, peek first, and call advance() with the number of batches once it has
  // succeeded.
  std::optional<Batch> peek_batch(Stream stream = nullptr);
  std::vector<Batch> peek_step(Stream stream = nullptr);
  void advance(std::size_t batches);

  // Returns the position after the last whole step that was returned.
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
