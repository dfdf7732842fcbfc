#include "dcp/dataset_writer.h"

#include <format>
#include <limits>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "dcp/error.h"
#include "write/leased_draft.h"

namespace dcp {

class DatasetWriter::Impl {
 public:
  Impl(const std::string& prefix, DType dtype, bool multimodal)
      : prefix_(prefix), dtype_(dtype), multimodal_(multimodal), draft_(prefix, dtype, multimodal) {
    buffer_.tokens.reserve(2 * kBufferBytes);
  }

  DType dtype() const { return dtype_; }

  void add_sequence(std::span<const std::byte> tokens, bool type_matches, std::int8_t mode) {
    if (!type_matches) throw UsageError(std::format("{}: tokens must be {}", prefix_, name_of(dtype_)));
    if (mode != 0 && !multimodal_) throw UsageError(prefix_ + ": only a multimodal dataset has modes");
    const std::size_t length = tokens.size() / size_of(dtype_);
    if (length > std::numeric_limits<std::int32_t>::max()) {
      throw Error(std::format("{}: a sequence of {} tokens is past the format's limit of 2^31 - 1; split it",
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
    return draft_->reserve(block);
  }

  void write(const Reservation& place, const DocumentBlock& block) {
    const DraftExtent extent = draft_->write(place, block);
    if (extent.counts.documents == 0) return;
    const std::scoped_lock lock(mutex_);
    ahead_.emplace(place.documents, extent);
    while (!ahead_.empty() && ahead_.begin()->first == done_.counts.documents) {
      done_.append(ahead_.extract(ahead_.begin()).mapped());
    }
  }

  Manifest finish(Provenance provenance) {
    flush();
    Manifest manifest = draft_.seal(done_, std::move(provenance));
    draft_.publish();
    return manifest;
  }

 private:
  static constexpr std::size_t kBufferBytes = 128 << 10;  // It stays in the cache, and costs few page faults.

  struct Buffer {
    std::vector<std::byte> tokens;
    std::vector<std::int32_t> lengths;
    std::vector<std::uint32_t> document_sizes;
    std::vector<std::int8_t> modes;
  };

  void flush() {
    if (open_sequences_ != 0) throw UsageError(prefix_ + ": the last document lacks its end_document()");
    if (buffer_.document_sizes.empty()) return;
    const DocumentBlock block{buffer_.tokens, buffer_.lengths, buffer_.document_sizes, buffer_.modes};
    write(draft_->reserve(block), block);
    buffer_.tokens.clear();
    buffer_.lengths.clear();
    buffer_.document_sizes.clear();
    buffer_.modes.clear();
  }

  const std::string prefix_;
  const DType dtype_;
  const bool multimodal_;
  LeasedDraft draft_;

  Buffer buffer_;
  std::uint32_t open_sequences_ = 0;

  std::mutex mutex_;                            // Guards the members below.
  DraftExtent done_;                            // Everything up to the first block not yet written.
  std::map<std::uint64_t, DraftExtent> ahead_;  // Blocks written past that, by their first document.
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
