#include "dcp/loader.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iterator>

#include "dcp/error.h"
#include "loader/batch/prefetcher.h"

namespace dcp {
namespace {

constexpr int kMostWorkers = 1024;
constexpr int kMostPrefetched = 1 << 20;
constexpr std::uint64_t kPrefetchBytes = 256 << 20;

void check_prefetching(const LoaderOptions& options) {
  if (options.num_workers < 0 || options.num_workers > kMostWorkers) {
    throw UsageError(fmt::format("--num-workers must be from 0 to {}", kMostWorkers));
  }
  if (options.prefetch_batches < 0 || options.prefetch_batches > kMostPrefetched) {
    throw UsageError(fmt::format("prefetch_batches must be from 0 to {}", kMostPrefetched));
  }
}

std::int64_t prefetch_depth(const LoaderOptions& options, const BatchReader& reader) {
  if (options.prefetch_batches != 0) return options.prefetch_batches;
  const auto wanted = std::max<std::int64_t>(reader.microbatches_per_step(), 4 * (options.num_workers + 1));
  return std::clamp<std::int64_t>(kPrefetchBytes / reader.batch_bytes(), 2, wanted);
}

}  // namespace

class Loader::Impl {
 public:
  explicit Impl(const LoaderOptions& options)
      : reader(options),
        start(options.consumed_samples),
        step_samples(samples_per_step(options)),
        prefetcher([this](std::int64_t number) { return reader.read(number); }, reader.size(),
                   options.num_workers, prefetch_depth(options, reader)) {}

  const BatchReader reader;
  const std::int64_t start;
  const std::int64_t step_samples;
  std::deque<Batch> held;  // The start of a step that an error interrupted.
  batch::Prefetcher prefetcher;
};

Loader::Loader(const LoaderOptions& options) {
  check_prefetching(options);
  impl_ = std::make_unique<Impl>(options);
}
Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next_batch() {
  if (!impl_->held.empty()) {
    Batch batch = std::move(impl_->held.front());
    impl_->held.pop_front();
    return batch;
  }
  if (impl_->prefetcher.taken() == impl_->reader.size()) return std::nullopt;
  return impl_->prefetcher.take();
}

std::vector<Batch> Loader::next_step() {
  std::deque<Batch>& held = impl_->held;
  if (impl_->prefetcher.taken() == impl_->reader.size()) return {};
  do {
    held.push_back(impl_->prefetcher.take());
  } while (held.back().microbatch + 1 < impl_->reader.microbatches_per_step());
  std::vector<Batch> step(std::make_move_iterator(held.begin()), std::make_move_iterator(held.end()));
  held.clear();
  return step;
}

std::int64_t Loader::consumed_samples() const {
  return impl_->start +
         impl_->prefetcher.taken() / impl_->reader.microbatches_per_step() * impl_->step_samples;
}

const BatchReader& Loader::reader() const { return impl_->reader; }

}  // namespace dcp
