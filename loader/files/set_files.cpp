#include "files/set_files.h"

#include "cache/megatron_names/description.h"
#include "cache/resources.h"
#include "dcp/internal/bus_error.h"
#include "samples/sample_kind.h"

namespace dcp::batch {
namespace {

// Up to this many datasets have their indices and checksums opened at the start.
constexpr std::size_t kMaxOpenedAtStart = 16;
// Up to this many datasets are each watched once a second. In a larger blend nearly every sample comes from a
// dataset that was not read in the last second, so that would cost a stat for each sample.
constexpr std::size_t kMaxWatchedEach = 64;

// The system reads up to megabytes around a page fault. That warms data which fits in memory, and is wasted
// on the rest.
Access mapping_for(const index::Record& record) {
  std::uint64_t bytes = 0;
  for (const index::DatasetRecord& dataset : record.datasets) bytes += dataset.layout.bin_bytes;
  return bytes > index::memory_limit_bytes() / 4 ? Access::kMappedScattered : Access::kMapped;
}

FileContext context_for(index::Pin pin, bool mmap_bin_files) {
  const Access access = mapping_for(pin.record);
  return {std::move(pin), access, mmap_bin_files ? access : Access::kPread, {}};
}

}  // namespace

template <typename Check>
void SetFiles::Periodic::run_if_due(Clock::time_point now, const Check& check) {
  if (now < due_.load()) return;
  const std::lock_guard lock(mutex_);
  if (now < due_.load()) return;
  const Clock::time_point start = Clock::now();
  check();
  due_ = start + kPeriod;
}

SetFiles::SetFiles(const index::Job& job, const index::SetRequest& set, index::Pin pin, bool mmap_bin_files)
    : job_(job),
      set_(set),
      context_(context_for(std::move(pin), mmap_bin_files)),
      blend_(arrays_of(context_, job.typed_directory_of(set.list.prefixes.front()), record().blend,
                       index::kBlendFiles, Access::kMapped)),
      slots_(record().datasets.size()) {
  try {
    kept_blend_ = open_blend();
    if (slots_.size() > kMaxOpenedAtStart) return;
    for (std::size_t i = 0; i < slots_.size(); ++i) dataset_at(i).open_derived_files();
  } catch (const Error&) {
    return;  // The first read that needs the file tries again, and reports the error.
  }
}

std::vector<OpenFile<NpyArray>> SetFiles::open_blend() { return {blend_.begin(), blend_.end()}; }

SetFiles::Watched& SetFiles::dataset_at(std::size_t number) {
  if (number >= slots_.size()) {
    throw Error(job_.directory_of(set_) +
                ": the blend's index names a dataset that is not in the blend. Delete this damaged cache");
  }
  Slot& slot = slots_[number];
  if (Watched* const dataset = slot.dataset.load()) return *dataset;
  const std::lock_guard lock(slot.mutex);
  if (!slot.owner) {
    const std::string& prefix = set_.list.prefixes[number];
    auto dataset = std::make_unique<Watched>(context_, prefix, job_.typed_directory_of(prefix),
                                             record().datasets[number]);
    job_.kind().check_opened(*dataset);
    slot.owner = std::move(dataset);
    slot.dataset = slot.owner.get();
  }
  return *slot.owner;
}

void SetFiles::check_not_overwritten(std::span<const SampleId> samples) {
  if (samples.empty()) return;
  const Periodic::Clock::time_point now = Periodic::Clock::now();
  if (slots_.size() <= kMaxWatchedEach) {
    for (const SampleId& sample : samples) {
      Watched& dataset = dataset_at(sample.source);
      if (dataset.lacks_checksums())
        dataset.data_check.run_if_due(now, [&] { dataset.check_data_not_overwritten(); });
    }
  }
  set_check_.run_if_due(now, [&] { check_one_dataset(samples); });
}

// Takes the dataset from the batch at hand, so each is checked as often as it is read.
void SetFiles::check_one_dataset(std::span<const SampleId> samples) {
  catch_bus_errors();
  for (PooledFile<NpyArray>& array : blend_) array.check_not_overwritten();
  if (!suspect_) suspect_ = samples[set_checks_++ % samples.size()].source;
  Watched& dataset = dataset_at(*suspect_);
  dataset.check_cache_not_overwritten();
  if (slots_.size() > kMaxWatchedEach) dataset.check_data_not_overwritten();
  suspect_.reset();
}

}  // namespace dcp::batch
