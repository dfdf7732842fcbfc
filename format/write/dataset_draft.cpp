#include "dcp/internal/dataset_draft.h"

#include <algorithm>
#include <format>
#include <limits>
#include <utility>
#include <vector>

#include "checksums/checksum_layout.h"
#include "dcp/internal/scan_file.h"
#include "dcp/origins.h"
#include "layout/idx_layout.h"

namespace dcp {
namespace {

constexpr const char* kTokens = "/tokens";
constexpr const char* kLengths = "/lengths";
constexpr const char* kDocumentSizes = "/document-sizes";
constexpr const char* kIndex = "/index";
constexpr const char* kManifest = "/manifest";
constexpr const char* kChecksums = "/checksums";
constexpr const char* kOrigins = "/origins";
constexpr std::uint64_t kEntryBytes = 4;  // Of a length, and of a document's size.
constexpr std::uint64_t kBatchEntries = 16 << 10;

std::string unsealed(const std::string& directory) {
  create_directories(directory);
  remove_file(directory + kIndex);
  return directory;
}

File open_array(const std::string& path, std::uint64_t kept_bytes) {
  File file = File::open_for_update(path);
  file.resize(kept_bytes);
  return file;
}

void copy_array(const std::string& from, std::uint64_t entries, const File& to, std::uint64_t first_entry) {
  scan_file(File::open(from), entries * kEntryBytes, [&](std::uint64_t offset, auto bytes) {
    to.write_at(first_entry * kEntryBytes + offset, bytes);
  });
}

// Fills a new file from its start, and keeps its checksums.
class Appender {
 public:
  Appender(GrowingFile& file, ChecksumDraft& blocks) : file_(file), blocks_(blocks) {}

  template <typename T>
  void append(std::span<T> values) {
    file_.write_at(checksum_.size_bytes, std::as_bytes(values));
    checksum_.append(blocks_.add(checksum_.size_bytes, std::as_bytes(values)));
  }
  // Appends `convert` of each of the first `count` values in `source`.
  template <typename In, typename Convert>
  void append_converted(const File& source, std::uint64_t count, Convert convert) {
    std::vector<In> in;
    std::vector<std::invoke_result_t<Convert, In>> out;
    for (std::uint64_t done = 0; done < count; done += kBatchEntries) {
      in.resize(std::min(kBatchEntries, count - done));
      out.resize(in.size());
      source.read_at(done * sizeof(In), std::as_writable_bytes(std::span(in)));
      for (std::size_t i = 0; i < in.size(); ++i) out[i] = convert(in[i]);
      append(std::span(out));
    }
  }
  const Checksum& checksum() const { return checksum_; }

 private:
  GrowingFile& file_;
  ChecksumDraft& blocks_;
  Checksum checksum_;
};

[[noreturn]] void fail_damaged_draft(const std::string& directory, std::string_view what) {
  throw Error(
      std::format("{}: the {} stored here are damaged. Delete this folder and run again", directory, what));
}

// A sealed draft lacks checksums if an interrupted publish() has moved them, or if an older release sealed
// it.
void restore_checksums(const std::string& directory, const std::string& prefix) {
  const auto left_or = [&](const char* name, const std::string& moved) {
    return file_status(directory + name) ? directory + name : moved;
  };
  const Manifest manifest = read_manifest_file(left_or(kManifest, manifest_path(prefix)));
  const auto fits = [&](const ChecksumHeader& header) {
    return header.idx == manifest.idx && header.bin == manifest.bin;
  };
  if (file_status(checksums_path(prefix)) &&
      checksum_layout::decode(File::open(checksums_path(prefix))).transform(fits).value_or(false)) {
    return;
  }
  const std::string partial = directory + kChecksums + ".partial";
  const File tokens = File::open(left_or(kTokens, prefix + ".bin"));
  if (!fits(write_checksums_of(File::open(directory + kIndex), tokens, partial)))
    fail_damaged_draft(directory, "tokens");
  rename_file(partial, directory + kChecksums);
}

// Whether the manifest at `prefix` describes the same dataset as `manifest`.
bool has_manifest(const std::string& prefix, const Manifest& manifest) try {
  const std::optional<Manifest> found = read_manifest(prefix);
  return found && found->bin == manifest.bin && found->idx == manifest.idx &&
         found->provenance.job == manifest.provenance.job;
} catch (const Error&) {
  return false;  // A damaged manifest is replaced like any other.
}

// Each object appears whole, and the .idx comes last, as it does on a filesystem. Object storage has no
// leases, so several tasks of one job may do this at once. They write the same bytes, and none removes what
// another has written.
void upload_draft(const std::string& directory, const std::string& prefix) {
  Manifest manifest = read_manifest_file(directory + kManifest);
  const ExistingOutput existing = has_manifest(prefix, manifest)
                                      ? find_existing_output(prefix, manifest.provenance.job)
                                      : ExistingOutput::kForeign;
  const auto upload = [&](const char* name, const std::string& url) {
    copy_file_atomically(File::open(directory + name), url);
  };
  if (existing == ExistingOutput::kOwn) {
    if (manifest.origins) attach_origins(directory + kOrigins, *manifest.origins, prefix);
    return upload(kChecksums, checksums_path(prefix));
  }
  if (existing == ExistingOutput::kForeign) remove_file(prefix + ".idx");
  if (existing == ExistingOutput::kForeign && !manifest.origins) remove_file(origins_path(prefix));
  upload(kManifest, manifest_path(prefix));
  upload(kChecksums, checksums_path(prefix));
  if (manifest.origins) upload(kOrigins, origins_path(prefix));
  upload(kTokens, prefix + ".bin");
  const FileFingerprint bin = FileFingerprint::of(prefix + ".bin");
  if (bin.sample != manifest.bin_fingerprint.sample || !has_manifest(prefix, manifest))
    throw Error(prefix + ": another job is writing here. Wait for it, or choose another output");
  upload(kIndex, prefix + ".idx");
  // With the objects' times in the manifest, a later run recognises them without downloading them.
  manifest.bin_fingerprint = bin;
  manifest.idx_fingerprint.modified_ns = file_status(prefix + ".idx").value_or(FileStatus{}).modified_ns;
  write_file_atomically(manifest_path(prefix), to_json(manifest));
}

}  // namespace

DatasetDraft::DatasetDraft(const std::string& directory, DType dtype, bool multimodal,
                           const DraftExtent& kept)
    : directory_(unsealed(directory)),
      dtype_(dtype),
      tokens_(directory + kTokens, kept.tokens.size_bytes),
      token_checksums_(directory, PairFile::kBin),
      lengths_(open_array(directory + kLengths, kept.counts.sequences * kEntryBytes)),
      document_sizes_(open_array(directory + kDocumentSizes, kept.counts.documents * kEntryBytes)),
      modes_(multimodal ? std::optional(open_array(directory + "/modes", kept.counts.sequences))
                        : std::nullopt),
      origins_(directory + kOrigins),
      reserved_(kept.counts) {
  if (kept.tokens.size_bytes != 0 && !token_checksums_.restore(File::open(directory + kTokens), kept.tokens))
    fail_damaged_draft(directory, "tokens");
}

bool DatasetDraft::holds(const std::string& directory, const DraftExtent& extent) {
  const auto has = [&](const char* name, std::uint64_t size_bytes) {
    const std::optional<FileStatus> status = file_status(directory + name);
    return status && status->size_bytes >= size_bytes;
  };
  return has(kTokens, extent.tokens.size_bytes) && has(kLengths, extent.counts.sequences * kEntryBytes) &&
         has(kDocumentSizes, extent.counts.documents * kEntryBytes);
}

std::vector<std::string> DatasetDraft::unsealed_files(const std::string& directory) {
  return {directory + kTokens, directory + kLengths, directory + kDocumentSizes};
}

bool DatasetDraft::is_intact(const std::string& directory, const DraftExtent& extent) {
  return holds(directory, extent) &&
         scan_file(File::open(directory + kTokens), extent.tokens.size_bytes) == extent.tokens;
}

DatasetCounts DatasetDraft::reserve(const DocumentBlock& block) {
  const DatasetCounts place = reserved_;
  reserved_.documents += block.sequences_per_document.size();
  reserved_.sequences += block.sequence_lengths.size();
  reserved_.tokens += block.tokens.size() / size_of(dtype_);
  return place;
}

DraftExtent DatasetDraft::write(const DatasetCounts& place, const DocumentBlock& block) {
  DraftExtent extent;
  extent.counts = {
      .documents = block.sequences_per_document.size(),
      .empty_documents = static_cast<std::uint64_t>(std::ranges::count(block.sequences_per_document, 0U)),
      .sequences = block.sequence_lengths.size(),
      .tokens = block.tokens.size() / size_of(dtype_)};
  const auto sum = [](auto values) { return std::ranges::fold_left(values, std::uint64_t{0}, std::plus()); };
  if (std::ranges::any_of(block.sequence_lengths, [](std::int32_t length) { return length < 0; }) ||
      sum(block.sequence_lengths) * size_of(dtype_) != block.tokens.size() ||
      sum(block.sequences_per_document) != extent.counts.sequences ||
      block.modes.size() != (modes_ ? extent.counts.sequences : 0)) {
    throw UsageError(directory_ + ": a block's tokens, lengths, documents and modes do not add up");
  }
  extent.tokens = token_checksums_.add(place.tokens * size_of(dtype_), block.tokens);
  tokens_.write_at(place.tokens * size_of(dtype_), block.tokens);
  lengths_.write_at(place.sequences * kEntryBytes, std::as_bytes(block.sequence_lengths));
  document_sizes_.write_at(place.documents * kEntryBytes, std::as_bytes(block.sequences_per_document));
  if (modes_) modes_->write_at(place.sequences, std::as_bytes(block.modes));
  return extent;
}

Checksum DatasetDraft::copy_tokens(const std::string& path, std::uint64_t size_bytes) {
  const std::uint64_t start = reserved_.tokens * size_of(dtype_);
  return scan_chunks(File::open(path), size_bytes, [&](std::uint64_t offset, auto bytes) {
    tokens_.write_at(start + offset, bytes);
    return token_checksums_.add(start + offset, bytes);
  });
}

DraftExtent DatasetDraft::append_draft(const std::string& directory, const DraftExtent& extent) {
  const DraftExtent copied{extent.counts, copy_tokens(directory + kTokens, extent.tokens.size_bytes)};
  copy_array(directory + kLengths, extent.counts.sequences, lengths_, reserved_.sequences);
  copy_array(directory + kDocumentSizes, extent.counts.documents, document_sizes_, reserved_.documents);
  reserved_ += extent.counts;
  return copied;
}

DraftExtent DatasetDraft::append_dataset(const DatasetIndex& index) {
  DraftExtent extent{{.documents = index.document_count() + index.uncovered_sequences(),
                      .sequences = index.sequence_count(),
                      .tokens = index.token_count()},
                     copy_tokens(index.prefix() + ".bin", index.bin_bytes())};
  lengths_.write_at(reserved_.sequences * kEntryBytes, index.lengths().bytes());
  if (modes_) modes_->write_at(reserved_.sequences, index.modes().bytes());

  std::int64_t previous_bound = 0;
  std::vector<std::uint32_t> sizes;
  for (std::uint64_t done = 0; done < extent.counts.documents; done += sizes.size()) {
    sizes.resize(std::min(kBatchEntries, extent.counts.documents - done));
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const std::int64_t bound =
          done + i < index.document_count() ? index.document_bounds()[done + i + 1] : previous_bound + 1;
      if (bound - previous_bound > std::numeric_limits<std::uint32_t>::max()) {
        throw Error(std::format("{}: document {} has 2^32 or more sequences", index.prefix(), done + i));
      }
      sizes[i] = static_cast<std::uint32_t>(bound - std::exchange(previous_bound, bound));
    }
    extent.counts.empty_documents += std::ranges::count(sizes, 0U);
    document_sizes_.write_at((reserved_.documents + done) * kEntryBytes, std::as_bytes(std::span(sizes)));
  }
  reserved_ += extent.counts;
  return extent;
}

void DatasetDraft::sync(const DraftExtent& extent) {
  tokens_.sync(extent.tokens.size_bytes);
  lengths_.sync();
  document_sizes_.sync();
  if (modes_) modes_->sync();
}

Checksum DatasetDraft::write_index(GrowingFile& file, ChecksumDraft& checksums,
                                   const DatasetCounts& counts) const {
  const idx::Header header{.dtype = static_cast<std::uint8_t>(dtype_),
                           .sequences = counts.sequences,
                           .bounds = counts.documents + 1};
  const auto width = static_cast<std::int64_t>(size_of(dtype_));
  Appender out(file, checksums);
  out.append(std::span(&header, 1));
  out.append_converted<std::int32_t>(lengths_, counts.sequences, [](auto length) { return length; });
  std::int64_t offset = 0;
  out.append_converted<std::int32_t>(lengths_, counts.sequences, [&](auto length) {
    return std::exchange(offset, offset + length * width);
  });
  std::int64_t bound = 0;
  out.append(std::span(&bound, 1));
  out.append_converted<std::uint32_t>(document_sizes_, counts.documents,
                                      [&](auto sequences) { return bound += sequences; });
  if (modes_) out.append_converted<std::int8_t>(*modes_, counts.sequences, [](auto mode) { return mode; });
  if (std::cmp_not_equal(offset, counts.tokens * width) || std::cmp_not_equal(bound, counts.sequences))
    fail_damaged_draft(directory_, "lengths");
  return out.checksum();
}

Manifest DatasetDraft::seal(const DraftExtent& whole, Provenance provenance) {
  if (whole.counts.documents != reserved_.documents) {
    throw UsageError(directory_ + ": a reserved block was not written");
  }
  const std::string partial_index = directory_ + kIndex + ".partial";
  Manifest manifest{dtype_, whole.counts, whole.tokens, {}, std::move(provenance)};
  // Each file starts on its way to the disk as soon as it is complete, so the syncs wait for them together.
  const auto start_writeback = [](const File& file) { file.start_writeback(0, 0); };
  const File& tokens = tokens_.flush(whole.tokens.size_bytes);
  start_writeback(tokens);
  {
    GrowingFile growing_index(partial_index, 0);
    ChecksumDraft index_checksums(directory_, PairFile::kIdx);
    manifest.idx = write_index(growing_index, index_checksums, whole.counts);
    const File& index = growing_index.flush(manifest.idx.size_bytes);
    start_writeback(index);
    const File checksums = File::open_for_update(directory_ + kChecksums);
    ChecksumDraft::write(checksums, index_checksums, manifest.idx, token_checksums_, manifest.bin);
    start_writeback(checksums);
    manifest.origins = origins_.finish();
    if (manifest.origins) start_writeback(*origins_.file());
    // The manifest needs no temporary name, because nothing reads it until the index has its final name.
    const File manifest_file = open_array(directory_ + kManifest, 0);

    // A network filesystem settles a file's modification time only when it is synced.
    tokens.sync();
    index.sync();
    manifest.bin_fingerprint = FileFingerprint::of(tokens.path());
    manifest.idx_fingerprint = FileFingerprint::of(index.path());
    const std::string text = to_json(manifest);
    manifest_file.write_at(0, std::as_bytes(std::span(text)));
    start_writeback(manifest_file);
    checksums.sync();
    if (manifest.origins) origins_.file()->sync();
    manifest_file.sync();
  }
  rename_file(partial_index, directory_ + kIndex);
  return manifest;
}

bool DatasetDraft::is_sealed(const std::string& directory) {
  return file_status(directory + kIndex).has_value();
}

void DatasetDraft::publish(const std::string& directory, const std::string& prefix) {
  if (!is_sealed(directory)) return;
  if (is_url(prefix)) return upload_draft(directory, prefix);
  const auto move_if_left = [&](const char* name, const std::string& destination) {
    if (file_status(directory + name)) rename_file(directory + name, destination);
  };
  if (!file_status(directory + kChecksums)) restore_checksums(directory, prefix);
  create_directories(sidecar_directory(prefix));
  // The .idx goes first and comes back last, so that it never stands beside another dataset's .bin or
  // checksums.
  const std::string parent = directory_of(prefix);
  if (remove_file(prefix + ".idx")) sync_directory(parent);
  // The manifest moves before the origins, so while it is left, a draft that lacks origins never had any.
  if (file_status(directory + kManifest) && !file_status(directory + kOrigins))
    remove_file(origins_path(prefix));
  move_if_left(kManifest, manifest_path(prefix));
  move_if_left(kOrigins, origins_path(prefix));
  move_if_left(kChecksums, checksums_path(prefix));
  move_if_left(kTokens, prefix + ".bin");
  sync_directory(sidecar_directory(prefix));
  sync_directory(parent);
  rename_file(directory + kIndex, prefix + ".idx");
  sync_directory(parent);
}

}  // namespace dcp
