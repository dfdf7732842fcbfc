#include "loader/batch/set_files.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"
#include "loader/index/description.h"
#include "loader/index/resources.h"

namespace dcp::batch {
namespace {

// The system reads up to megabytes around a page fault. That warms data which fits in memory, and is wasted
// on the rest.
Access mapping_for(const index::Record& record) {
  std::uint64_t bytes = 0;
  for (const index::DatasetRecord& dataset : record.datasets) bytes += dataset.layout.bin_bytes;
  return bytes > index::memory_limit_bytes() / 4 ? Access::kMappedScattered : Access::kMapped;
}

[[noreturn]] void fail_changed(const std::string& what) {
  throw Error(what + ": it or its index cache changed while the job was reading it. Start the job again");
}

}  // namespace

void fail_damaged(const OpenDataset& dataset, std::int64_t sample) {
  throw Error(
      std::format("{}: sample {} does not fit the .idx file, so it or the index cache is damaged. Run "
                  "dcp-inspect --verify, and delete the cache",
                  *dataset.prefix, sample));
}

SetFiles::SetFiles(const index::Job& job, const index::SetRequest& set, index::StartPolicy policy,
                   bool mmap_bin_files)
    : job_(job),
      set_(set),
      policy_(policy),
      record_(index::obtain_record(job, set, policy)),
      index_access_(mapping_for(record_)),
      bin_access_(mmap_bin_files ? index_access_ : Access::kPread),
      slots_(record_.datasets.size()),
      pool_(set.split == Split::kTrain ? 0.4 : 0.1) {
  for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i].record = record_.datasets[i];
  for (std::size_t i = 1; i < record_.blend.files.size(); ++i) {
    const std::string path =
        job.directory_of(set) + "/" + index::file_name(record_.blend.stem, index::kBlendFiles[i]);
    index::Stamp stamp = record_.blend.files[i];
    std::optional<File> file = index::open_recognised(path, stamp);
    if (!file) fail_changed(path);
    blend_.emplace_back(std::move(*file));
  }
}

OpenDataset SetFiles::open(std::size_t dataset) {
  Slot& slot = slots_.at(dataset);
  const std::string& prefix = set_.list.prefixes[dataset];
  const std::lock_guard lock(slot.mutex);
  if (std::optional<OpenDataset> opened = try_open(dataset)) return std::move(*opened);

  if (!file_status(prefix + ".bin")) throw Error(prefix + ".bin: the file is missing");
  // A change is safe only if every rank sees it: one made before the job began, that this rank has not
  // checked.
  if (!index::recognise_source(prefix, slot.record) ||
      !index::recognise(prefix + ".bin", slot.record.bin, index::sampled_stamp_of)) {
    const bool checked =
        policy_.check_everything || set_.mixing == index::Mixing::kSingle || slot.tokens.status;
    if (checked || changed_since(prefix + ".idx", start_) || changed_since(prefix + ".bin", start_) ||
        (job_.options.sft && changed_since(loss_mask_prefix(prefix) + ".bin", start_))) {
      fail_changed(prefix);
    }
  }
  slot.record = renew(dataset, slot.record);
  slot.idx = slot.mask.handle = {};
  slot.arrays = {};
  if (std::optional<OpenDataset> opened = try_open(dataset)) return std::move(*opened);
  fail_changed(prefix);
}

template <typename Reader>
std::shared_ptr<const Reader> SetFiles::keep(File file, Access access, std::weak_ptr<const Reader>& handle) {
  auto reader = std::make_shared<const Reader>(std::move(file), access);
  pool_.keep(reader, reader->holds_descriptor());
  handle = reader;
  return reader;
}

std::optional<OpenDataset> SetFiles::try_open(std::size_t dataset) {
  const std::string& prefix = set_.list.prefixes[dataset];
  Slot& slot = slots_[dataset];
  index::DatasetRecord& record = slot.record;
  OpenDataset opened{
      &prefix, record.layout, slot.idx.lock(), slot.tokens.handle.lock(), slot.mask.handle.lock(), {}, {},
      {}};
  if (!opened.idx) {
    std::optional<File> file = index::open_recognised(prefix + ".idx", record.idx);
    if (!file) return std::nullopt;
    opened.idx = keep(std::move(*file), index_access_, slot.idx);
  }
  const std::array arrays = {&opened.document_index, &opened.sample_index, &opened.shuffle_index};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    *arrays[i] = slot.arrays[i].lock();
    if (*arrays[i]) continue;
    const std::string name = index::file_name(record.entry.stem, index::kDatasetFiles[i + 1]);
    std::optional<File> file =
        index::open_recognised(job_.directory_of(prefix) + "/" + name, record.entry.files[i + 1]);
    if (!file) return std::nullopt;
    *arrays[i] = keep(std::move(*file), index_access_, slot.arrays[i]);
  }
  if (job_.options.sft && !opened.mask) {
    std::optional<File> file = index::open_recognised(loss_mask_prefix(prefix) + ".bin", record.mask);
    if (!file) return std::nullopt;
    opened.mask = keep_bin(std::move(*file), record_.datasets[dataset].mask, slot.mask);
  }
  if (!opened.bin) {
    std::optional<File> file = index::open_recognised(prefix + ".bin", record.bin, index::sampled_stamp_of);
    if (!file) return std::nullopt;
    // Writers remove the old .idx before they touch the .bin, so an unchanged .idx vouches for the pair.
    if (!slot.tokens.status && !index::recognise(prefix + ".idx", record.idx)) fail_changed(prefix);
    opened.bin = keep_bin(std::move(*file), record_.datasets[dataset].bin, slot.tokens);
  }
  return opened;
}

// A stamp's hash may cover only samples, so it cannot vouch for a file that was put there during the job.
std::shared_ptr<const FileReader> SetFiles::keep_bin(File file, const index::Stamp& at_start, Bin& bin) {
  const FileStatus status = file.status();
  const bool is_known = bin.status ? status == *bin.status : at_start.looks_like(status);
  if (!is_known &&
      ((bin.status && status.modified_ns != bin.status->modified_ns) || changed_since(file.path(), start_))) {
    fail_changed(file.path());
  }
  bin.path = file.path();
  bin.status = status;
  return keep(std::move(file), bin_access_, bin.handle);
}

// A write changes a file's time before its bytes, so an unchanged time vouches for all that was read before.
void SetFiles::check_not_overwritten(std::span<const SampleId> samples) {
  std::vector<std::int64_t> sources(samples.size());
  std::ranges::transform(samples, sources.begin(), &SampleId::source);
  std::ranges::sort(sources);
  for (const std::int64_t source : std::span(sources.begin(), std::unique(sources.begin(), sources.end()))) {
    Slot& slot = slots_.at(source);
    std::unique_lock lock(slot.mutex);
    const std::array bins = {slot.tokens, slot.mask};
    lock.unlock();
    for (const Bin& bin : bins) {
      const std::optional<FileStatus> now = bin.status ? file_status(bin.path) : std::nullopt;
      if (now && now->inode == bin.status->inode && now != bin.status) fail_changed(bin.path);
    }
  }
}

index::Record SetFiles::newest_record() const {
  if (policy_.check_everything || !changed_since(job_.record_path(set_), start_)) return record_;
  return index::read_record(job_, set_).value_or(record_);
}

index::DatasetRecord SetFiles::renew(std::size_t dataset, const index::DatasetRecord& stale) {
  const std::lock_guard lock(renewal_mutex_);
  if (!renewed_ || renewed_->datasets[dataset] == stale) {
    renewed_ = index::renew_record(job_, set_, dataset, policy_);
  }
  // Earlier batches came from the old blend, under the old rules for tokens.
  const index::DatasetRecord& fresh = renewed_->datasets[dataset];
  if (renewed_->blend.stem != record_.blend.stem || renewed_->tokens != record_.tokens ||
      fresh.layout.dtype != stale.layout.dtype) {
    fail_changed(set_.list.prefixes[dataset]);
  }
  return fresh;
}

}  // namespace dcp::batch
