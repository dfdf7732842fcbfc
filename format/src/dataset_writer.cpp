#include "dcp/dataset_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "dcp/file.h"
#include "format/src/idx_layout.h"

namespace dcp {
namespace {

constexpr std::size_t kBufferBytes = 1 << 20;
constexpr std::uint64_t kWritebackBytes = 8 << 20;

// The sidecar folder, which goes again if the writer leaves nothing in it.
class Staging {
 public:
  explicit Staging(std::string path) : path_(std::move(path)) { create_directories(path_); }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code not_empty;
    std::filesystem::remove(path_, not_empty);
  }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Appends to a file from its start, and keeps the checksum.
class Appender {
 public:
  explicit Appender(const File& file) : file_(file) {}

  template <typename T>
  void append(std::span<T> values) {
    file_.write_at(checksum_.size_bytes, std::as_bytes(values));
    checksum_.append(std::as_bytes(values));
  }
  // Appends `convert` of each of the first `count` values in `source`.
  template <typename In, typename Convert>
  void append_converted(const File& source, std::uint64_t count, Convert convert) {
    constexpr std::uint64_t kBatch = kBufferBytes / sizeof(std::int64_t);
    std::vector<In> in;
    std::vector<std::invoke_result_t<Convert, In>> out;
    for (std::uint64_t done = 0; done < count; done += kBatch) {
      in.resize(std::min(kBatch, count - done));
      out.resize(in.size());
      source.read_at(done * sizeof(In), std::as_writable_bytes(std::span(in)));
      for (std::size_t i = 0; i < in.size(); ++i) out[i] = convert(in[i]);
      append(std::span(out));
    }
  }
  const Checksum& checksum() const { return checksum_; }

 private:
  const File& file_;
  Checksum checksum_;
};

}  // namespace

// The index's arrays cannot be placed until the counts are known, so they wait in files of their own.
class DatasetWriter::Impl {
 public:
  Impl(const std::string& prefix, DType dtype, bool multimodal)
      : prefix_(prefix),
        dtype_(dtype),
        multimodal_(multimodal),
        staging_(sidecar_directory(prefix)),
        bin_(prefix + ".bin", staging_.path()),
        lengths_("lengths", staging_.path()),
        document_sizes_("documents", staging_.path()),
        modes_("modes", staging_.path()) {}

  DType dtype() const { return dtype_; }

  void add_sequence(std::span<const std::byte> tokens, bool type_matches, std::int8_t mode) {
    if (!type_matches) throw UsageError(fmt::format("{}: tokens must be {}", prefix_, name_of(dtype_)));
    if (mode != 0 && !multimodal_) throw UsageError(prefix_ + ": only a multimodal dataset has modes");
    const std::size_t length = tokens.size() / size_of(dtype_);
    if (length > std::numeric_limits<std::int32_t>::max()) {
      throw Error(fmt::format("{}: a sequence of {} tokens is past the format's limit of 2^31 - 1; split it",
                              prefix_, length));
    }
    buffer_.tokens.insert(buffer_.tokens.end(), tokens.begin(), tokens.end());
    buffer_.lengths.push_back(static_cast<std::int32_t>(length));
    if (multimodal_) buffer_.modes.push_back(mode);
    ++open_sequences_;
  }

  void end_document() {
    buffer_.document_sizes.push_back(std::exchange(open_sequences_, 0));
    const std::size_t entries = buffer_.lengths.size() + buffer_.document_sizes.size();
    if (buffer_.tokens.size() + entries * sizeof(std::int32_t) >= kBufferBytes) flush();
  }

  Reservation reserve(const DocumentBlock& block) {
    flush();
    return advance(block);
  }

  void write(const Reservation& place, const DocumentBlock& block) {
    if (block.sequences_per_document.empty()) return;
    Written written{
        .documents = block.sequences_per_document.size(),
        .empty_documents = static_cast<std::uint64_t>(std::ranges::count(block.sequences_per_document, 0U)),
        .bin = {}};
    check(block);
    written.bin.append(block.tokens);
    bin_.file().write_at(place.tokens * size_of(dtype_), block.tokens);
    lengths_.file().write_at(place.sequences * sizeof(std::int32_t), std::as_bytes(block.sequence_lengths));
    document_sizes_.file().write_at(place.documents * sizeof(std::uint32_t),
                                    std::as_bytes(block.sequences_per_document));
    modes_.file().write_at(place.sequences, std::as_bytes(block.modes));
    record(place, written);
  }

  Manifest finish(Provenance provenance) {
    flush();
    if (done_.documents != reserved_.documents)
      throw UsageError(prefix_ + ": a reserved block was not written");
    PendingFile index(prefix_ + ".idx", staging_.path());
    Manifest manifest{dtype_, reserved_, done_.bin, write_index(index.file()), std::move(provenance)};
    manifest.counts.empty_documents = done_.empty_documents;
    PendingFile manifest_file(manifest_path(prefix_));
    const std::string json = to_json(manifest);
    manifest_file.file().write_at(0, std::as_bytes(std::span(json)));

    // Whatever can fail for lack of space does so before the old dataset is touched.
    for (const PendingFile* pending : {&bin_, &index, &manifest_file}) pending->file().sync();
    // The .idx goes first and comes back last, so that it never stands beside another dataset's .bin.
    const std::string directory = directory_of(prefix_);
    if (remove_file(prefix_ + ".idx")) sync_directory(directory);
    manifest_file.publish();
    bin_.publish();
    sync_directory(staging_.path());
    sync_directory(directory);
    index.publish();
    sync_directory(directory);
    return manifest;
  }

 private:
  struct Buffer {
    std::vector<std::byte> tokens;
    std::vector<std::int32_t> lengths;
    std::vector<std::uint32_t> document_sizes;
    std::vector<std::int8_t> modes;
  };

  struct Written {
    std::uint64_t documents = 0;
    std::uint64_t empty_documents = 0;
    Checksum bin;
  };

  Reservation advance(const DocumentBlock& block) {
    const Reservation place = reserved_;
    reserved_.documents += block.sequences_per_document.size();
    reserved_.sequences += block.sequence_lengths.size();
    reserved_.tokens += block.tokens.size() / size_of(dtype_);
    return place;
  }

  void check(const DocumentBlock& block) const {
    const auto sum = [](auto values) {
      return std::accumulate(values.begin(), values.end(), std::uint64_t{0});
    };
    const std::size_t sequences = block.sequence_lengths.size();
    if (std::ranges::any_of(block.sequence_lengths, [](std::int32_t length) { return length < 0; }) ||
        sum(block.sequence_lengths) * size_of(dtype_) != block.tokens.size() ||
        sum(block.sequences_per_document) != sequences ||
        block.modes.size() != (multimodal_ ? sequences : 0)) {
      throw UsageError(prefix_ + ": a block's tokens, lengths, documents and modes do not add up");
    }
  }

  void flush() {
    if (open_sequences_ != 0) throw UsageError(prefix_ + ": the last document lacks its end_document()");
    if (buffer_.document_sizes.empty()) return;
    const DocumentBlock block{buffer_.tokens, buffer_.lengths, buffer_.document_sizes, buffer_.modes};
    write(advance(block), block);
    buffer_ = {};
  }

  // Joins blocks to the finished part in order, and starts storing that part.
  void record(const Reservation& place, const Written& written) {
    std::unique_lock lock(mutex_);
    ahead_.emplace(place.documents, written);
    while (!ahead_.empty() && ahead_.begin()->first == done_.documents) {
      const Written next = ahead_.extract(ahead_.begin()).mapped();
      done_.documents += next.documents;
      done_.empty_documents += next.empty_documents;
      done_.bin.append(next.bin);
    }
    const std::uint64_t end = done_.bin.size_bytes / kWritebackBytes * kWritebackBytes;
    const std::uint64_t start = std::exchange(writeback_end_, end);
    lock.unlock();
    if (end > start) bin_.file().start_writeback(start, end - start);
  }

  Checksum write_index(const File& file) const {
    const idx::Header header{.dtype = static_cast<std::uint8_t>(dtype_),
                             .sequences = reserved_.sequences,
                             .bounds = reserved_.documents + 1};
    const auto width = static_cast<std::int64_t>(size_of(dtype_));
    Appender out(file);
    out.append(std::span(&header, 1));
    out.append_converted<std::int32_t>(lengths_.file(), reserved_.sequences,
                                       [](auto length) { return length; });
    std::int64_t offset = 0;
    out.append_converted<std::int32_t>(lengths_.file(), reserved_.sequences, [&](auto length) {
      return std::exchange(offset, offset + length * width);
    });
    std::int64_t bound = 0;
    out.append(std::span(&bound, 1));
    out.append_converted<std::uint32_t>(document_sizes_.file(), reserved_.documents,
                                        [&](auto sequences) { return bound += sequences; });
    if (multimodal_) {
      out.append_converted<std::int8_t>(modes_.file(), reserved_.sequences, [](auto mode) { return mode; });
    }
    return out.checksum();
  }

  const std::string prefix_;
  const DType dtype_;
  const bool multimodal_;
  Staging staging_;
  PendingFile bin_;
  PendingFile lengths_;
  PendingFile document_sizes_;
  PendingFile modes_;

  DatasetCounts reserved_;
  Buffer buffer_;
  std::uint32_t open_sequences_ = 0;

  std::mutex mutex_;                        // Guards the members below.
  Written done_;                            // Everything up to the first block not yet written.
  std::map<std::uint64_t, Written> ahead_;  // Blocks written past that, by their first document.
  std::uint64_t writeback_end_ = 0;
};

DatasetWriter::DatasetWriter(const std::string& prefix, DType dtype, bool multimodal)
    : impl_(std::make_unique<Impl>(prefix, dtype, multimodal)) {}
DatasetWriter::DatasetWriter(DatasetWriter&&) noexcept = default;
DatasetWriter& DatasetWriter::operator=(DatasetWriter&&) noexcept = default;
DatasetWriter::~DatasetWriter() = default;

void DatasetWriter::add_sequence_bytes(std::span<const std::byte> tokens, bool type_matches,
                                       std::int8_t mode) {
  impl_->add_sequence(tokens, type_matches, mode);
}
void DatasetWriter::end_document() { impl_->end_document(); }
DatasetWriter::Reservation DatasetWriter::reserve(const DocumentBlock& block) {
  return impl_->reserve(block);
}
void DatasetWriter::write(const Reservation& place, const DocumentBlock& block) {
  impl_->write(place, block);
}
DType DatasetWriter::dtype() const { return impl_->dtype(); }
Manifest DatasetWriter::finish(Provenance provenance) { return impl_->finish(std::move(provenance)); }

}  // namespace dcp
