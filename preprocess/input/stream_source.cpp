#include "input/stream_source.h"

#include "input/files/file_signature.h"

namespace dcp {
namespace {

class StreamSource final : public ChunkSource {
 public:
  StreamSource(const InputFile& input, TextStream& stream, std::uint64_t position,
               const ReadSettings& settings)
      : input_(input), stream_(stream), settings_(settings) {
    if (position == 0) return;
    ByteBuffer passed;
    while (read_bytes_ < position - 1 && read_more(passed, position - 1 - read_bytes_)) passed.clear();
    inside_old_line_ = true;
  }

  bool next(Chunk& chunk) override {
    const std::uint64_t start = read_bytes_ - carried_.size();
    chunk.text.append(carried_);
    carried_.clear();
    if (!read_more(chunk.text) && chunk.text.size() == 0) return false;
    if (start == 0 && !inside_old_line_) check_is_jsonl(input_.display_name(), chunk.text.text());
    if (inside_old_line_) {
      inside_old_line_ = !cut_after(chunk.text, chunk.text.text().find('\n'));
    } else {
      take_lines(chunk);
    }
    chunk.next_position = read_bytes_ - carried_.size();
    chunk.text_bytes = chunk.next_position - start;
    chunk.stored_bytes = stream_.consumed_bytes();
    return true;
  }

 private:
  bool read_more(ByteBuffer& text, std::uint64_t most_bytes = kChunkBytes) {
    const std::size_t before = text.size();
    const std::size_t count = stream_.read(text.extend(std::min(most_bytes, kChunkBytes)));
    text.truncate(before + count);
    read_bytes_ += count;
    return count != 0;
  }

  // Keeps what follows a line break for the next chunk.
  bool cut_after(ByteBuffer& text, std::size_t line_break) {
    if (line_break == std::string_view::npos) return false;
    carried_ = text.text().substr(line_break + 1);
    text.truncate(line_break + 1);
    return true;
  }

  void take_lines(Chunk& chunk) {
    chunk.content = BufferedLines{};
    for (std::size_t searched = 0; chunk.text.text().find('\n', searched) == std::string_view::npos;) {
      searched = chunk.text.size();
      if (searched > kLongLineBytes) return spool_line(chunk);
      if (!read_more(chunk.text)) return;
    }
    cut_after(chunk.text, chunk.text.text().rfind('\n'));
  }

  // Moves a very long line to a nameless file, so that one past the limit is refused in little memory.
  void spool_line(Chunk& chunk) {
    const auto spool =
        std::make_shared<File>(File::create(settings_.scratch_directory + "/" + unique_name()));
    remove_file(spool->path());
    std::uint64_t size = 0;
    for (bool ended = false; !ended;) {
      ended = cut_after(chunk.text, chunk.text.text().find('\n'));
      spool->write_at(size, chunk.text.bytes());
      size += chunk.text.size();
      chunk.text.clear();
      if (!ended && size > settings_.max_record_bytes) {
        chunk.content = OversizeLine{};
        inside_old_line_ = true;
        return;
      }
      ended = ended || !read_more(chunk.text);
    }
    chunk.content = FileLines{spool, size, 0, 1};
  }

  const InputFile& input_;
  TextStream& stream_;
  const ReadSettings& settings_;
  std::uint64_t read_bytes_ = 0;
  std::string carried_;
  bool inside_old_line_ = false;  // Everything up to the next line break has been dealt with.
};

}  // namespace

std::unique_ptr<ChunkSource> open_stream(const InputFile& input, TextStream& stream, std::uint64_t position,
                                         const ReadSettings& settings) {
  return std::make_unique<StreamSource>(input, stream, position, settings);
}

}  // namespace dcp
