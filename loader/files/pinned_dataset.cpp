#include "files/pinned_dataset.h"

#include <format>

#include "cache/megatron_names/description.h"

namespace dcp::batch {
namespace {

// Checksums may have been added since the record was made. They are taken if the data is still the pinned
// data after they were found: writers remove the old .idx before they replace anything else.
index::SourceStamps with_added_checksums(const index::SourceStamps& pinned, const std::string& location) try {
  if (!pinned.checksums.hash.empty()) return pinned;
  index::SourceStamps now = pinned;
  now.find_checksums(location);
  const auto is_unchanged = [](const index::Stamp& stamp, const std::string& path) {
    const std::optional<FileStatus> status = file_status(path);
    return status && stamp.looks_like(status) && (stamp.inode == 0 || stamp.inode == status->inode);
  };
  const bool is_taken =
      !now.checksums.hash.empty() && now.is_same_data(pinned) &&
      is_unchanged(pinned.bin, location + ".bin") &&
      (pinned.mask.hash.empty() || is_unchanged(pinned.mask, loss_mask_prefix(location) + ".bin")) &&
      is_unchanged(pinned.idx, location + ".idx");
  return is_taken ? now : pinned;
} catch (const Error&) {
  return pinned;  // They may be half copied, and the job did not start with them.
}

// The failed read may have been one of the checksums. If they cannot be opened again, the open ones may do.
std::shared_ptr<const BlockChecksums> reopen_if_possible(PooledFile<BlockChecksums>& checksums) {
  std::shared_ptr<const BlockChecksums> current = checksums.open();
  try {
    return checksums.open(current);
  } catch (const Error&) {
    return current;
  }
}

}  // namespace

void fail_damaged(const OpenDataset& dataset, std::int64_t sample) {
  throw Error(
      std::format("{}: sample {} does not fit the .idx file, so it or the index cache is damaged. Run "
                  "dcp-inspect --verify, and delete the cache",
                  *dataset.prefix, sample));
}

std::deque<PooledFile<NpyArray>> arrays_of(const FileContext& context, const std::string& directory,
                                           const index::EntryRecord& entry,
                                           std::span<const std::string_view> endings, Access access) {
  std::deque<PooledFile<NpyArray>> arrays;
  for (std::size_t i = 1; i < entry.files.size(); ++i) {
    const std::string name = directory + "/" + index::file_name(entry.stem, endings[i]);
    arrays.emplace_back(context.pool, PinnedFile(context.pin, name, entry.files[i], Proof::kHash),
                        [access](File file, bool) { return NpyArray(std::move(file), access); });
  }
  return arrays;
}

PinnedDataset::PinnedDataset(const FileContext& context, const std::string& prefix,
                             const std::string& cache_directory, const index::DatasetRecord& record)
    : context_(context),
      prefix_(prefix),
      layout_(record.layout),
      arrays_(arrays_of(context, cache_directory, record.entry, index::kDatasetFiles, context.index_access)) {
  const index::SourceStamps stamps = with_added_checksums(record, context.pin.start.resolve(prefix));
  add_checksums(checksums_, prefix, stamps.checksums);
  add_data(idx_, prefix + ".idx", stamps.idx, PairFile::kIdx, checksums_, Proof::kHash);
  add_data(bin_, prefix + ".bin", stamps.bin, PairFile::kBin, checksums_, Proof::kTime);
  if (stamps.mask.hash.empty()) return;
  const std::string mask_prefix = loss_mask_prefix(prefix);
  add_checksums(mask_checksums_, mask_prefix, stamps.mask_checksums);
  add_data(mask_, mask_prefix + ".bin", stamps.mask, PairFile::kBin, mask_checksums_, Proof::kHash);
}

void PinnedDataset::add_checksums(Checksums& checksums, const std::string& prefix,
                                  const index::Stamp& stamp) const {
  if (stamp.hash.empty()) return;
  const auto make_reader = [prefix, identity = stamp.hash](File file, bool) {
    ChecksumHeader header = ChecksumHeader::read(file);
    if (header.identity != identity) {
      throw Error(
          std::format("{}.bin: the dataset changed while the job was reading it: {} now describes other "
                      "data. Restore the "
                      "dataset, or start the job again",
                      prefix, file.path()));
    }
    // The file is small, so reading around a page fault pays.
    return BlockChecksums(prefix, std::move(header), FileReader(std::move(file), Access::kResident));
  };
  checksums.emplace(context_.pool, PinnedFile(context_.pin, checksums_path(prefix), stamp, Proof::kChecksums),
                    make_reader);
}

void PinnedDataset::add_data(Data& data, std::string name, const index::Stamp& stamp, PairFile part,
                             Checksums& checksums, Proof without_checksums) const {
  const Access access = part == PairFile::kIdx ? context_.index_access : context_.bin_access;
  const auto make_reader = [&checksums, part, access](File file, bool after_failure) {
    FileReader reader(std::move(file), access);
    if (!checksums) return CheckedReader(std::move(reader), part, nullptr);
    return CheckedReader(std::move(reader), part,
                         after_failure ? reopen_if_possible(*checksums) : checksums->open());
  };
  const Proof proof = checksums ? Proof::kChecksums : without_checksums;
  data.emplace(context_.pool, PinnedFile(context_.pin, std::move(name), stamp, proof), make_reader);
}

OpenDataset PinnedDataset::open() {
  const auto open_if_present = [](Data& data) { return data ? OpenFile(*data) : OpenFile<CheckedReader>(); };
  return {.prefix = &prefix_,
          .layout = layout_,
          .idx = open_if_present(idx_),
          .bin = open_if_present(bin_),
          .mask = open_if_present(mask_),
          .document_index = OpenFile(arrays_[0]),
          .sample_index = OpenFile(arrays_[1]),
          .shuffle_index = OpenFile(arrays_[2])};
}

void PinnedDataset::open_derived_files() {
  for (PooledFile<NpyArray>& array : arrays_) array.open();
  if (checksums_) checksums_->open();
  if (mask_checksums_) mask_checksums_->open();
}

void PinnedDataset::check_documents_cover_sequences() {
  if (!idx_) return;
  const OpenFile idx(*idx_);
  index::check_documents_cover_sequences(
      context_.pin.start.resolve(prefix_), layout_,
      [&](std::uint64_t at, std::span<std::byte> out) { idx.read(at, out); });
}

void PinnedDataset::check_data_not_overwritten() {
  for (Data* data : {&bin_, &idx_, &mask_}) {
    if (*data) (*data)->check_not_overwritten();
  }
}

void PinnedDataset::check_cache_not_overwritten() {
  for (PooledFile<NpyArray>& array : arrays_) array.check_not_overwritten();
}

}  // namespace dcp::batch
