// The bytes of a file or pipe from front to back, decompressed if they are gzip or zstd, of any number of
// members or frames. A truncated or damaged archive is an Error. One stream serves many files in turn, so
// that its buffers are set up once.
//
// Thread safety: a stream belongs to one thread at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "dcp/file.h"

namespace dcp {

class TextStream {
 public:
  // `while_waiting` is called ten times a second while a pipe is empty, and may throw to end the wait.
  explicit TextStream(std::function<void()> while_waiting = {});
  ~TextStream();

  void open(File file);
  // Returns less than asked only at the end.
  std::size_t read(std::span<std::byte> out);
  // How far into the file itself the reading has come.
  std::uint64_t consumed_bytes() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
