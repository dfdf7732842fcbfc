// The threads of a run, and what each of them keeps for all of it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "chat/chat_encoder.h"
#include "dcp/internal/thread_team.h"
#include "input/chunk_reader.h"
#include "pipeline/job.h"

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
  EncodedTexts batch;
};

class Workers {
 public:
  explicit Workers(const Job& job);

  int count() const { return static_cast<int>(workers_.size()); }
  // What the options ask for. count() is less if the system's limits do not allow that many.
  int wanted_count() const { return wanted_count_; }
  void run(const std::function<void()>& work) { team_.run(work); }
  // Returns the calling thread's Worker, and must be called inside run(). It is created on first use, because
  // an encoder is large.
  Worker& current();
  // The control tokens that messages have spelt. Call it outside run().
  std::uint64_t ignored_token_count() const;
  SpareMemory& spare_memory() { return spare_memory_; }

 private:
  const Job& job_;
  SpareMemory spare_memory_;
  const int wanted_count_;
  ThreadTeam team_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace dcp
