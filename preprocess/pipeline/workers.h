// The threads of a run, and what each of them keeps for all of it.
#pragma once

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <memory>
#include <optional>
#include <vector>

#include "preprocess/input/chunk_reader.h"
#include "preprocess/pipeline/job.h"

namespace dcp {

struct Worker {
  Worker(const Job& job, SpareMemory& spare)
      : reader(job.reading, job.options.skip_bad_records, spare), encoder(job.tokenizer.make_encoder()) {}

  ChunkReader reader;
  std::unique_ptr<Encoder> encoder;
  TokenBuffer ids;
};

class Workers {
 public:
  explicit Workers(const Job& job);

  int count() const { return static_cast<int>(workers_.size()); }
  template <typename Work>
  void run(const Work& work) {
    arena_.execute(work);
  }
  // That of the calling thread, inside run(). It is made on first use, since an encoder is large.
  Worker& current();
  SpareMemory& spare_memory() { return spare_memory_; }

 private:
  const Job& job_;
  SpareMemory spare_memory_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::optional<tbb::global_control> more_threads_than_cores_;
  tbb::task_arena arena_;
};

}  // namespace dcp
