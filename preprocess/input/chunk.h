// The unit of work: about as much input as stays in a core's cache.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "dcp/file.h"
#include "dcp/internal/byte_buffer.h"

namespace dcp {

class ArrowBatch;

inline constexpr std::uint64_t kChunkBytes = 256 << 10;
inline constexpr std::uint64_t kMostChunkRows = 16 << 10;
// A longer line is measured before it is held in memory.
inline constexpr std::uint64_t kLongLineBytes = 32 << 20;

struct ReadSettings {
  std::vector<std::string> keys;
  std::uint64_t max_record_bytes = 0;
  std::string scratch_directory;
  bool as_json = false;  // Records are left whole, and need not have every key.
};

// The lines that start in a range of a plain file, which the worker reads for itself.
struct FileLines {
  std::shared_ptr<const File> file;
  std::uint64_t file_bytes = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};
// Whole lines, in Chunk::text.
struct BufferedLines {};
// One line that is past the size limit.
struct OversizeLine {};

struct Chunk {
  std::variant<std::monostate, FileLines, BufferedLines, OversizeLine, std::shared_ptr<const ArrowBatch>>
      content;
  ByteBuffer text;
  std::uint64_t text_bytes = 0;     // Its uncompressed size.
  std::uint64_t next_position = 0;  // Where a source would start to give the chunks after this one.
  std::uint64_t stored_bytes = 0;   // How much of the slice on disk is done once this chunk is.
};

// Cuts a slice of one input into chunks. It belongs to one thread at a time.
class ChunkSource {
 public:
  virtual ~ChunkSource() = default;
  // Returns false at the end.
  virtual bool next(Chunk& chunk) = 0;
};

}  // namespace dcp
