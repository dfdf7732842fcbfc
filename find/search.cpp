#include <algorithm>
#include <exception>
#include <format>
#include <set>

#include "dcp/error.h"
#include "dcp/find.h"
#include "dcp/internal/parallel.h"
#include "queries.h"
#include "scan/parallel_scan.h"
#include "step_lookup.h"

namespace dcp {
namespace {

// Returns the datasets to search, each once.
std::vector<std::string> checked_datasets(const FindOptions& options, std::vector<std::string>& warnings) {
  constexpr int kMaxContextBytes = 1 << 20;
  if (options.words < 0) throw UsageError("--words must be at least 1");
  if (options.context_bytes < 0 || options.context_bytes > kMaxContextBytes)
    throw UsageError(std::format("--context must be from 0 to {}", kMaxContextBytes));
  if (options.threads < 0) throw UsageError("--workers must be at least 1");
  if (options.datasets.empty() != options.job.has_value()) throw UsageError("give either datasets or a job");
  finding::check_queries(options, warnings);
  if (options.job) return datasets_of(options.job->data);
  std::vector<std::string> datasets = options.datasets;
  std::set<std::string> seen;
  std::erase_if(datasets, [&](const std::string& prefix) { return !seen.insert(prefix).second; });
  return datasets;
}

}  // namespace

class Search::Impl {
 public:
  explicit Impl(FindOptions given)
      : options(std::move(given)),
        corpus(checked_datasets(options, warnings), options, warnings),
        scan(corpus, options) {
    if (!options.job || options.count_only) return;
    const std::int64_t first_step = lookup_.emplace(*options.job).locator().first_step();
    if (first_step > 0 && options.job->consumed_samples == 0) {
      warnings.push_back(
          std::format("the run was changed at step {}, so earlier steps are not listed. To get them, search "
                      "with the flags "
                      "and the state that the run had then",
                      first_step));
    }
  }

  bool is_done() const { return !failure_ && scan.is_done() && (!lookup_ || lookup_->empty()); }

  std::vector<Hit> advance() {
    if (failure_) std::rethrow_exception(failure_);
    try {
      const int threads = options.threads == 0 ? usable_cores() : std::min(options.threads, usable_cores());
      std::vector<finding::ScannedHit> found;
      in_parallel(threads, [&] { found = find_more(threads); });
      return complete(found);
    } catch (...) {
      failure_ = std::current_exception();  // Hits have been lost, so the search must not go on.
      throw;
    }
  }

  const FindOptions options;
  std::vector<std::string> warnings;
  finding::Corpus corpus;
  finding::ParallelScan scan;

 private:
  std::vector<finding::ScannedHit> find_more(int threads) {
    const auto deadline = finding::Clock::now() + std::chrono::milliseconds(100);
    if (!lookup_) return scan.run_round(threads, deadline);
    if (!lookup_->is_full()) lookup_->add(scan.run_round(threads, deadline));
    return lookup_->take(scan.is_done());
  }

  std::vector<Hit> complete(std::vector<finding::ScannedHit>& found) {
    std::vector<Hit> hits;
    hits.reserve(found.size());
    for (finding::ScannedHit& scanned : found) {
      Hit& hit = hits.emplace_back(std::move(scanned.hit));
      hit.dataset = corpus.prefix(scanned.run.dataset);
      if (std::exchange(origins_dataset_, scanned.run.dataset) != scanned.run.dataset)
        origins_ = DocumentOrigins(hit.dataset);
      hit.origin = origins_.find(hit.document);
    }
    return hits;
  }

  std::optional<finding::StepLookup> lookup_;
  std::optional<std::size_t> origins_dataset_;
  DocumentOrigins origins_;
  std::exception_ptr failure_;
};

Search::Search(FindOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Search::Search(Search&&) noexcept = default;
Search& Search::operator=(Search&&) noexcept = default;
Search::~Search() = default;

bool Search::is_done() const { return impl_->is_done(); }
std::vector<Hit> Search::advance() { return impl_->advance(); }
std::uint64_t Search::done_bytes() const { return impl_->scan.done_bytes(); }
std::uint64_t Search::total_bytes() const { return impl_->corpus.total_bytes(); }
std::vector<QueryCount> Search::counts() const { return impl_->scan.counts(); }
const FindOptions& Search::options() const { return impl_->options; }
const std::vector<std::string>& Search::warnings() const { return impl_->warnings; }

}  // namespace dcp
