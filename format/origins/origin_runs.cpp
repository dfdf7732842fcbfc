#include "dcp/internal/origin_runs.h"

#include <utility>

namespace dcp {
namespace {

void append_leb128(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// Returns whether `run` starts where `previous` ends, in the same file and not on an earlier line.
bool follows(const OriginRun& run, const OriginRun& previous) {
  return previous.count != 0 && run.document == previous.end() && run.file == previous.file &&
         run.line >= previous.last_line();
}

}  // namespace

OriginRunWriter::OriginRunWriter(const std::string& path, const Checksum& kept)
    : file_(File::open_for_update(path)), written_(kept) {
  file_.resize(kept.size_bytes);
}

// The loop adds one document at a time, and ends within four rounds, once the open run has the same step.
void OriginRunWriter::add(OriginRun run) {
  for (; run.count != 0; ++run.document, --run.count, run.line += run.step) {
    if (!follows(run, open_) || !open_.extend(run.line)) {
      close_run();
      open_ = {.document = run.document, .count = 1, .file = run.file, .line = run.line};
    } else if (open_.step == run.step) {
      open_.count += run.count - 1;
      return;
    }
  }
}

void OriginRunWriter::add_bytes(std::string_view bytes) {
  close_run();
  buffer_ += bytes;
}

Checksum OriginRunWriter::flush() {
  close_run();
  write_buffer();
  return written_;
}

void OriginRunWriter::close_run() {
  constexpr std::size_t kBufferBytes = 64 << 10;
  if (open_.count == 0) return;
  append_leb128(buffer_, open_.count);
  append_leb128(buffer_, open_.step);
  if (follows(open_, previous_)) {
    append_leb128(buffer_, 1 + open_.line - previous_.last_line());
  } else {
    for (const std::uint64_t number : {std::uint64_t{0}, open_.document, open_.file, open_.line})
      append_leb128(buffer_, number);
  }
  previous_ = std::exchange(open_, {});
  if (buffer_.size() >= kBufferBytes) write_buffer();
}

void OriginRunWriter::write_buffer() {
  const auto bytes = std::as_bytes(std::span(buffer_));
  file_.write_at(written_.size_bytes, bytes);
  written_.append(bytes);
  buffer_.clear();
}

std::optional<OriginRun> OriginRunReader::next() {
  OriginRun run{.count = read_number()};
  if (run.count == 0) return std::nullopt;
  run.step = read_number();
  const std::uint64_t distance = read_number();
  run.document = distance != 0 ? run_.end() : read_number();
  run.file = distance != 0 ? run_.file : read_number();
  run.line = distance != 0 ? run_.last_line() + distance - 1 : read_number();
  return run_ = run;
}

std::uint64_t OriginRunReader::read_number() {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  return number;
}

}  // namespace dcp
