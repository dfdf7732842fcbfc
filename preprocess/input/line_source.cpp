#include "input/line_source.h"

namespace dcp {
namespace {

class LineSource final : public ChunkSource {
 public:
  LineSource(const InputFile& input, const ReadSettings& settings) : input_(input), settings_(settings) {}

  bool next(Chunk& chunk) override {
    const std::string lines = input_.read_lines(settings_.keys);
    if (lines.empty()) return false;
    chunk.text.append(lines);
    chunk.content = BufferedLines{};
    chunk.text_bytes = lines.size();
    chunk.stored_bytes = chunk.next_position = done_bytes_ += lines.size();
    return true;
  }

 private:
  const InputFile& input_;
  const ReadSettings& settings_;
  std::uint64_t done_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ChunkSource> open_lines(const InputFile& input, const ReadSettings& settings) {
  return std::make_unique<LineSource>(input, settings);
}

}  // namespace dcp
