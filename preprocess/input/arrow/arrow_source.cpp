#include "input/arrow/arrow_source.h"

#include <format>
#include <system_error>

#include "dcp/error.h"
#include "input/arrow/arrow_batch.h"

namespace dcp {
namespace {

class ArrowSource final : public ChunkSource {
 public:
  ArrowSource(const InputFile& input, const ReadSettings& settings)
      : input_(input), stream_(*input.arrow_stream), settings_(settings) {}

  // A batch may be a whole table, so it is handed out in parts.
  bool next(Chunk& chunk) override {
    while (!batch_ || row_ == batch_->row_count()) {
      if (!fetch()) return false;
    }
    row_ += batch_->fill_chunk(row_, chunk);
    chunk.stored_bytes = chunk.next_position = done_bytes_ += chunk.text_bytes;
    return true;
  }

 private:
  bool fetch() {
    batch_.reset();
    row_ = 0;
    ArrowSchema schema{};
    ArrowArray array{};
    check(stream_.get_schema(&stream_, &schema));
    const int status = stream_.get_next(&stream_, &array);
    if (status != 0 || array.release == nullptr) {
      schema.release(&schema);
      check(status);
      return false;
    }
    try {
      batch_.emplace(schema, array, settings_.keys, settings_.as_json);
    } catch (const BadRecord& error) {  // It holds for all the rows, so it is never skipped.
      throw Error(std::format("{}: {}", input_.path, error.what()));
    }
    return true;
  }

  void check(int status) const {
    if (status == 0) return;
    const char* const cause = stream_.get_last_error(&stream_);
    throw Error(std::format("{} failed: {}", input_.path,
                            cause != nullptr ? cause : std::generic_category().message(status)));
  }

  const InputFile& input_;
  ArrowArrayStream& stream_;
  const ReadSettings& settings_;
  std::optional<ArrowBatch> batch_;
  std::int64_t row_ = 0;
  std::uint64_t done_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ChunkSource> open_arrow_stream(const InputFile& input, const ReadSettings& settings) {
  return std::make_unique<ArrowSource>(input, settings);
}

}  // namespace dcp
