#include "input/slice.h"

#include <algorithm>
#include <atomic>

#include "dcp/error.h"
#include "dcp/internal/scan_file.h"
#include "input/arrow/arrow_source.h"
#include "input/arrow/parquet_source.h"
#include "input/files/file_signature.h"
#include "input/line_source.h"
#include "input/stream_source.h"

namespace dcp {
namespace {

// Hands out ranges and reads nothing, so it never holds the workers up.
class RangeSource final : public ChunkSource {
 public:
  RangeSource(FileLines range, std::uint64_t position) : range_(std::move(range)), position_(position) {}

  bool next(Chunk& chunk) override {
    const std::uint64_t begin = range_.begin + position_;
    if (begin >= range_.end) return false;
    chunk.text_bytes = std::min(kChunkBytes, range_.end - begin);
    chunk.content = FileLines{range_.file, range_.file_bytes, begin, begin + chunk.text_bytes};
    chunk.stored_bytes = chunk.next_position = position_ += chunk.text_bytes;
    return true;
  }

 private:
  const FileLines range_;
  std::uint64_t position_;
};

std::string read_head(const File& file, const InputFile& input) {
  std::string head(std::min<std::uint64_t>(kSignatureBytes, input.size_bytes), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(head)));
  return head;
}

}  // namespace

std::unique_ptr<ChunkSource> open_slice(const InputFile& input, const InputSlice& slice,
                                        std::uint64_t position, const ReadSettings& settings,
                                        TextStream& stream) {
  if (input.arrow_stream != nullptr) return open_arrow_stream(input, settings);
  if (input.read_lines) return open_lines(input, settings);
  File file = input.open();
  if (input.kind != InputKind::kPipe) {
    const std::string head = read_head(file, input);
    const Container container = find_container(head);
    if (container == Container::kParquet) return open_parquet(input, slice, position, settings);
    if (container == Container::kNone) {
      check_is_jsonl(input.path, head);
      // Tools that download often decompress a file and keep its name.
      if (input.kind != InputKind::kPlain && !starts_as_jsonl(head)) {
        throw Error(input.path + ": the file is truncated, or is not the kind that its name says");
      }
      return std::make_unique<RangeSource>(
          FileLines{std::make_shared<File>(std::move(file)), input.size_bytes, slice.begin, slice.end},
          position);
    }
    // An archive with a plain name may have been split: its first slice takes all of it.
    if (slice.begin != 0) return std::make_unique<RangeSource>(FileLines{}, 0);
  }
  stream.open(std::move(file));
  return open_stream(input, stream, position, settings);
}

std::unique_ptr<ChunkSource> open_slice_early(const InputFile& input, const InputSlice& slice,
                                              const ReadSettings& settings) try {
  if (input.kind != InputKind::kParquet ||
      find_container(read_head(input.open(), input)) != Container::kParquet)
    return nullptr;
  return open_parquet(input, slice, 0, settings);
} catch (const Error&) {
  return nullptr;
}

std::uint64_t count_lines_before(const InputFile& input, const InputSlice& slice) {
  if (slice.begin == 0) return 0;
  const File file = input.open();
  if (find_container(read_head(file, input)) == Container::kParquet) return count_rows_before(input, slice);
  std::atomic<std::uint64_t> lines = 1;
  scan_file(file, slice.begin - 1,
            [&](std::uint64_t, auto bytes) { lines += std::ranges::count(bytes, std::byte{'\n'}); });
  return lines;
}

}  // namespace dcp
