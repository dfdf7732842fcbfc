// Turns many small reads of remote files, made one after another, into requests that run in parallel.
//
// The work that reads runs twice. In the first run each read only notes its range and returns zeros. Then all
// the ranges are fetched at once, and the second run is served from memory. So the code that decides what to
// read needs to know nothing about remote storage. A read that the first run did not foresee makes a request
// of its own.
//
// Thread safety: a batch belongs to the thread that made it, and sees only that thread's reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "dcp/error.h"
#include "dcp/file.h"

namespace dcp {

class ReadBatch {
 public:
  // Returns the result of `work`, which must have no other effect.
  template <typename Work>
  static auto run(const Work& work) {
    ReadBatch batch;
    try {
      auto result = work();
      if (batch.is_empty()) return result;
    } catch (const Error&) {
      if (batch.is_empty()) throw;  // Otherwise the zeros may be the cause, which the second run will show.
    }
    batch.fetch();
    return work();
  }

  // A reader calls this before it reads a remote file. If it returns true, the range has been noted, and the
  // reader must return zeros instead of reading.
  static bool defer(const File& file, std::uint64_t offset_bytes, std::uint64_t size_bytes);
  // A store calls this for each read. It returns true if it has filled `out` from what was fetched.
  static bool serve(const FileHandle& file, std::uint64_t offset_bytes, std::span<std::byte> out);
  // A reader calls this when it finds a range damaged, so that no cache serves the same bytes again.
  static void discard(const File& file, std::uint64_t offset_bytes, std::uint64_t size_bytes);

 private:
  struct State;

  ReadBatch();
  ~ReadBatch();

  bool is_empty() const;
  void fetch();

  const std::unique_ptr<State> state_;
};

}  // namespace dcp
