// The threads of a run, and what each of them keeps for all of it.
#pragma once

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <memory>
#include <optional>
#include <vector>

#include "preprocess/chat/chat_encoder.h"
#include "preprocess/input/chunk_reader.h"
#include "preprocess/pipeline/job.h"

namespace dcp {

struct Worker {
  Worker(const Job& job, SpareMemory& spare)
      : reader(job.reading, job.options.skip_bad_records, spare), encoder(job.tokenizer.make_encoder()) {
    if (job.chat) chat = std::make_unique<ChatEncoder>(*job.chat, *encoder, spare);
  }

  ChunkReader reader;
  std::unique_ptr<Encoder> encoder;
  std::unique_ptr<ChatEncoder> chat;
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
  // The control tokens that messages have spelt. Call it outside run().
  std::uint64_t ignored_token_count() const;
  SpareMemory& spare_memory() { return spare_memory_; }

 private:
  const Job& job_;
  SpareMemory spare_memory_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::optional<tbb::global_control> more_threads_than_cores_;
  tbb::task_arena arena_;
};

}  // namespace dcp
