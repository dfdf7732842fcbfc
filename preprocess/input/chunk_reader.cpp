#include "input/chunk_reader.h"

#include <algorithm>
#include <expected>

#include "dcp/text_file.h"
#include "input/arrow/arrow_batch.h"

namespace dcp {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Where the line that runs through `from` ends, after its line break; or some place past `limit`.
std::uint64_t find_line_end(const FileLines& range, std::uint64_t from, std::uint64_t limit,
                            ByteBuffer& scratch) {
  while (from < range.file_bytes && from <= limit) {
    scratch.clear();
    range.file->read_at(from, scratch.extend(std::min(kChunkBytes, range.file_bytes - from)));
    if (const std::size_t found = scratch.text().find('\n'); found != kNowhere) return from + found + 1;
    from += scratch.size();
  }
  return from;
}

}  // namespace

ChunkReader::ChunkReader(const ReadSettings& settings, bool skip_bad_records, SpareMemory& spare)
    : settings_(settings),
      skip_bad_records_(skip_bad_records),
      parser_(settings.keys, spare),
      buffer_(spare) {}

void ChunkReader::read(const Chunk& chunk, const Consumer& consume, ChunkTally& tally) {
  if (const auto* range = std::get_if<FileLines>(&chunk.content)) {
    read_range(*range, consume, tally);
  } else if (std::holds_alternative<BufferedLines>(chunk.content)) {
    read_text(chunk.text.text(), consume, tally);
  } else if (std::holds_alternative<OversizeLine>(chunk.content)) {
    reject_oversize(tally);
  } else if (const auto* batch = std::get_if<std::shared_ptr<const ArrowBatch>>(&chunk.content)) {
    for (std::int64_t row = 0; row < (*batch)->row_count(); ++row) {
      take([&] { return (*batch)->read_row(row, settings_.max_record_bytes, buffer_, row_); }, consume,
           tally);
    }
  }
  buffer_.clear();
  parser_.trim();
}

template <typename ReadRecord>
void ChunkReader::take(const ReadRecord& read_record, const Consumer& consume, ChunkTally& tally) {
  ++tally.lines;
  RecordResult<const Record*> record;
  try {
    record = read_record();
    if (record) consume(**record);
  } catch (const BadRecord& fault) {
    record = std::unexpected(fault);
  }
  if (!record) return reject(record.error(), tally);
  tally.replaced_surrogates += (*record)->replaced_surrogates;
}

void ChunkReader::reject(const BadRecord& fault, ChunkTally& tally) const {
  if (!skip_bad_records_) throw BadRecord(fault);
  tally.rejects.push_back({tally.lines, fault.what()});
}

void ChunkReader::reject_oversize(ChunkTally& tally) {
  ++tally.lines;
  reject(too_large(settings_.max_record_bytes), tally);
}

void ChunkReader::read_text(std::string_view text, const Consumer& consume, ChunkTally& tally) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.size() > settings_.max_record_bytes) {
      reject_oversize(tally);
      continue;
    }
    // Files that were joined end to end have a byte-order mark at each seam.
    line = without_byte_order_mark(line);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.starts_with('{') && line.find_first_not_of(" \t\r") == kNowhere) {
      ++tally.lines;
      continue;
    }
    row_.json = line;
    take([&] { return settings_.as_json ? &row_ : parser_.parse(line); }, consume, tally);
  }
}

void ChunkReader::read_range(const FileLines& range, const Consumer& consume, ChunkTally& tally) {
  // The byte before the range says whether a line starts with it.
  const std::uint64_t from = range.begin == 0 ? 0 : range.begin - 1;
  const auto read_on = [&](std::uint64_t count) {
    const std::uint64_t at = from + buffer_.size();
    range.file->read_at(at, buffer_.extend(std::min(count, range.file_bytes - at)));
  };
  constexpr std::uint64_t kUsualOverhangBytes = 8 << 10;
  const std::size_t own_bytes = range.end - from;
  buffer_.clear();
  read_on(own_bytes + kUsualOverhangBytes);
  const std::string_view breaks = buffer_.text().substr(0, own_bytes - 1);
  const std::size_t first = range.begin == 0 ? 0 : breaks.find('\n') + 1;
  if (range.begin != 0 && first == 0) return;
  const std::size_t last = breaks.rfind('\n') + 1;
  read_text(breaks.substr(first, last - first), consume, tally);

  // The last line runs on past the range.
  ++tally.lines;  // Names it, should memory run out.
  std::size_t end = buffer_.text().find('\n', last);
  bool fits = true;
  while (end == kNowhere && fits && from + buffer_.size() < range.file_bytes) {
    const std::size_t searched = buffer_.size();
    std::uint64_t count = std::min(searched - last + kUsualOverhangBytes, 4 * kChunkBytes);
    if (searched > kLongLineBytes) {
      ByteBuffer scratch;
      const std::uint64_t limit = from + last + settings_.max_record_bytes + 1;
      const std::uint64_t line_end = find_line_end(range, from + searched, limit, scratch);
      fits = line_end <= limit;
      count = fits ? line_end - from - searched : 0;
    }
    read_on(count);
    end = buffer_.text().find('\n', searched);
  }
  --tally.lines;
  if (!fits) return reject_oversize(tally);
  read_text(buffer_.text().substr(last, end == kNowhere ? kNowhere : end + 1 - last), consume, tally);
}

}  // namespace dcp
