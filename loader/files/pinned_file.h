// Opens one file of a job, and only if it is the file that the job started on. Not thread-safe.
#pragma once

#include <optional>
#include <string>

#include "dcp/error.h"
#include "files/pin.h"

namespace dcp::batch {

// What shows that a file of the pinned size still has the pinned contents.
enum class Proof {
  kChecksums,  // Its reader checks each read, so its time does not matter.
  kHash,       // Its time, or after a new time the hash of the whole file.
  kTime,       // Its time alone: a .bin file without checksums is too large to hash.
};

class PinnedFile {
 public:
  // `name` is the path as the user typed it. `pin` must outlive this.
  PinnedFile(const index::Pin& pin, std::string name, index::Stamp stamp, Proof proof);

  File open();
  // Throws if the file that was opened has been written over in place, which no descriptor or mapping is
  // proof against. It costs one stat, unless the proof is kChecksums.
  void check_not_overwritten();
  // Throws `error`, which a read of the file gave, and adds what a new time tells about its cause.
  [[noreturn]] void fail(const Error& error) const;

 private:
  // Nothing if `file` is the pinned one, and else how it differs.
  std::optional<std::string> difference_of(const File& file);
  std::string new_time_problem() const;
  [[noreturn]] void fail_changed(const std::string& difference) const;

  const index::Pin& pin_;
  const std::string name_;
  index::Stamp stamp_;
  const Proof proof_;
  bool was_opened_ = false;
};

}  // namespace dcp::batch
