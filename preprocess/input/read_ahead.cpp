#include "input/read_ahead.h"

#include <tbb/task_group.h>

#include <algorithm>
#include <deque>
#include <exception>

namespace dcp {
namespace {

constexpr std::uint64_t kRunBytes = 4 << 20;

class ReadAhead final : public ChunkSource {
 public:
  explicit ReadAhead(std::unique_ptr<ChunkSource> source) : source_(std::move(source)) { start_reading(); }
  ~ReadAhead() noexcept override { reading_.wait(); }

  bool next(Chunk& chunk) override {
    if (ready_.chunks.empty() && !ready_.is_last) {
      reading_.wait();
      ready_ = std::exchange(coming_, {});
      if (!ready_.is_last) start_reading();
    }
    if (ready_.chunks.empty()) {
      if (ready_.failure) std::rethrow_exception(ready_.failure);
      return false;
    }
    // The caller's chunk keeps its buffer.
    std::swap(ready_.chunks.front().text, chunk.text);
    chunk = std::move(ready_.chunks.front());
    ready_.chunks.pop_front();
    return true;
  }

 private:
  struct Run {
    std::deque<Chunk> chunks;
    bool is_last = false;
    std::exception_ptr failure;  // After the chunks.
  };

  void start_reading() {
    reading_.run([this] {
      try {
        for (std::uint64_t bytes = 0; bytes < kRunBytes && !coming_.is_last;) {
          Chunk chunk;
          coming_.is_last = !source_->next(chunk);
          bytes += std::max(chunk.text_bytes, kChunkBytes / 2);
          if (!coming_.is_last) coming_.chunks.push_back(std::move(chunk));
        }
      } catch (...) {
        coming_.failure = std::current_exception();
        coming_.is_last = true;
      }
    });
  }

  const std::unique_ptr<ChunkSource> source_;
  Run ready_;
  Run coming_;  // The task's, until it has been waited for.
  tbb::task_group reading_;
};

}  // namespace

std::unique_ptr<ChunkSource> reading_ahead(std::unique_ptr<ChunkSource> source) {
  return std::make_unique<ReadAhead>(std::move(source));
}

}  // namespace dcp
