// The origins of consecutive documents as runs, and the stored form of those runs (see
// docs/reference/formats.md). An input without blank lines or skipped records is one run, however long it is.
//
// Thread safety: a reader or a writer belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dcp/checksum.h"
#include "dcp/file.h"

namespace dcp {

// Documents from one file whose lines are evenly spaced. Three documents from line 5 with a step of 2 come
// from the lines 5, 7 and 9. With a step of 0, they all come from one record.
struct OriginRun {
  std::uint64_t document = 0;  // The first document.
  std::uint64_t count = 0;
  std::uint64_t file = 0;
  std::uint64_t line = 0;  // The line of the first document.
  std::uint64_t step = 0;

  std::uint64_t end() const { return document + count; }
  std::uint64_t last_line() const { return line + (count - 1) * step; }

  // Adds the next document if its line continues the run. `next_line` must not be before last_line().
  bool extend(std::uint64_t next_line) {
    if (count == 1) step = next_line - line;
    if (next_line != line + count * step) return false;
    ++count;
    return true;
  }
};

// Appends runs to a file. It joins runs that continue each other, so the bytes between two flushes depend
// only on the documents' origins, and not on how the caller has divided them into runs.
class OriginRunWriter {
 public:
  // Continues after the bytes at the start of the file that have the checksum `kept`.
  OriginRunWriter(const std::string& path, const Checksum& kept);

  // Runs must come in the order of their documents. The documents between two runs have no known origin.
  void add(OriginRun run);
  // Appends bytes that are not a run.
  void add_bytes(std::string_view bytes);
  // Writes all that was added, and returns the checksum of the whole file.
  Checksum flush();
  const File& file() const { return file_; }

 private:
  void close_run();
  void write_buffer();

  File file_;
  Checksum written_;
  std::string buffer_;
  OriginRun open_;      // This run may still grow.
  OriginRun previous_;  // The last run that was encoded.
};

// Decodes runs. Any bytes are safe to decode, so the caller must find damage by their checksum.
class OriginRunReader {
 public:
  // To start in the middle, give the run that comes before `bytes`.
  explicit OriginRunReader(std::string_view bytes, const OriginRun& previous = {})
      : rest_(bytes), run_(previous) {}

  // Returns nothing at the end of the bytes, or at a zero byte in place of a run.
  std::optional<OriginRun> next();
  std::string_view rest() const { return rest_; }

 private:
  std::uint64_t read_number();

  std::string_view rest_;
  OriginRun run_;
};

}  // namespace dcp
