#include "input/arrow/parquet_source.h"

#include <dlfcn.h>

#include <algorithm>
#include <format>

#include "input/arrow/arrow_batch.h"
#include "input/read_ahead.h"
#include "parquet/parquet_file.h"

namespace dcp {
namespace {

// Arrow takes longer to load than a small job takes to run, so it is in a module, found through the run path.
std::unique_ptr<ParquetFile> open_file(const InputFile& input) {
  void* const module = ::dlopen("libdcp_parquet.so", RTLD_LAZY | RTLD_LOCAL);
  void* const entry = module == nullptr ? nullptr : ::dlsym(module, "dcp_open_parquet_3");
  if (entry == nullptr) {
    throw Error(std::format(
        "{}: cannot load the Parquet reader ({}). Build dcp with Apache Arrow, as scripts/demo does",
        input.path, ::dlerror()));
  }
  const auto file = std::make_shared<const File>(input.open());
  const ParquetBytes bytes = {
      file->status().size_bytes,
      [file](std::uint64_t offset_bytes, std::span<std::byte> out) { file->read_at(offset_bytes, out); }};
  return std::unique_ptr<ParquetFile>(reinterpret_cast<decltype(&dcp_open_parquet_3)>(entry)(bytes));
}

// Whatever is wrong with a Parquet file's structure holds for all its rows, so it is never skipped.
template <typename Action>
auto with_path_in_errors(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const BadRecord& error) {
    throw Error(std::format("{}: {}", path, error.what()));
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(std::format("{}: the Parquet file is truncated or unreadable: {}", path, error.what()));
  }
}

// Where each row group starts if the file's bytes are shared out by the groups' sizes, and the file's size.
std::vector<std::uint64_t> group_starts(const std::vector<ParquetFile::RowGroup>& groups,
                                        std::uint64_t file_bytes) {
  unsigned __int128 total = 0;
  for (const ParquetFile::RowGroup& group : groups) total += group.bytes + 1;
  std::vector<std::uint64_t> starts = {0};
  unsigned __int128 before = 0;
  for (const ParquetFile::RowGroup& group : groups)
    starts.push_back((before += group.bytes + 1) * file_bytes / total);
  return starts;
}

class ParquetSource final : public ChunkSource {
 public:
  ParquetSource(const InputFile& input, const InputSlice& slice, std::uint64_t position,
                const ReadSettings& settings)
      : path_(input.path),
        slice_(slice),
        settings_(settings),
        file_(open_file(input)),
        groups_(file_->row_groups()),
        starts_(group_starts(groups_, input.size_bytes)),
        position_(position),
        rows_to_pass_(position) {
    for (; group_ < groups_.size() && starts_[group_] < slice.begin; ++group_)
      rows_before_ += groups_[group_].rows;
    while (group_ < groups_.size() && groups_[group_].rows <= rows_to_pass_)
      rows_to_pass_ -= groups_[group_++].rows;
  }

  std::uint64_t rows_before() const { return rows_before_; }

  bool next(Chunk& chunk) override {
    return with_path_in_errors(path_, [&] {
      while (rows_to_pass_ != 0 && read(rows_to_pass_, chunk)) rows_to_pass_ -= batch_rows_;
      if (!read(kMostChunkRows, chunk)) return false;
      chunk.next_position = position_ += batch_rows_;
      return true;
    });
  }

 private:
  bool read(std::uint64_t most_rows, Chunk& chunk) {
    while (group_ < groups_.size() && rows_done_ == groups_[group_].rows) {
      ++group_;
      rows_done_ = 0;
    }
    if (group_ == groups_.size() || starts_[group_] >= slice_.end) return false;
    if (rows_done_ == 0) file_->start_row_group(group_, settings_.keys);
    most_rows = std::min({most_rows, kMostChunkRows, groups_[group_].rows - rows_done_});
    if (!uncut_) {
      ArrowSchema schema{};
      ArrowArray array{};
      const ParquetFile::Rows rows = file_->read_rows(most_rows, kChunkBytes, schema, array);
      auto batch = std::make_shared<const ArrowBatch>(schema, array, settings_.keys, settings_.as_json);
      chunk.text_bytes = rows.bytes;
      chunk.content = batch;
      batch_rows_ = array.length;
      if (rows.has_dictionary) uncut_ = std::move(batch);
    }
    if (uncut_) cut(chunk);
    rows_done_ += batch_rows_;
    const std::uint64_t group_bytes = starts_[group_ + 1] - starts_[group_];
    chunk.stored_bytes = starts_[group_] - slice_.begin + group_bytes * rows_done_ / groups_[group_].rows;
    return true;
  }

  // Gives the chunk as many of the uncut rows as fill it once their dictionary entries are spelt out.
  void cut(Chunk& chunk) {
    const std::int64_t count = uncut_->fill_chunk(0, chunk);
    const std::int64_t left = uncut_->row_count() - count;
    batch_rows_ = count;
    uncut_ = left == 0 ? nullptr : std::make_shared<const ArrowBatch>(uncut_->rows(count, left));
  }

  const std::string path_;
  const InputSlice slice_;
  const ReadSettings& settings_;
  const std::unique_ptr<ParquetFile> file_;
  const std::vector<ParquetFile::RowGroup> groups_;
  const std::vector<std::uint64_t> starts_;
  std::uint64_t position_;
  std::uint64_t rows_to_pass_;
  std::uint64_t rows_before_ = 0;
  std::size_t group_ = 0;
  std::uint64_t rows_done_ = 0;              // Of this group.
  std::shared_ptr<const ArrowBatch> uncut_;  // Rows that are read and not yet handed out.
  std::uint64_t batch_rows_ = 0;
};

}  // namespace

std::unique_ptr<ChunkSource> open_parquet(const InputFile& input, const InputSlice& slice,
                                          std::uint64_t position, const ReadSettings& settings) {
  return with_path_in_errors(input.path, [&] {
    return reading_ahead(std::make_unique<ParquetSource>(input, slice, position, settings));
  });
}

std::uint64_t count_rows_before(const InputFile& input, const InputSlice& slice) {
  return with_path_in_errors(input.path, [&] { return ParquetSource(input, slice, 0, {}).rows_before(); });
}

}  // namespace dcp
