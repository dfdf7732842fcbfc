#include "steering/masked_documents.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"
#include "dcp/internal/segments.h"
#include "files/stored_tokens.h"

namespace dcp::batch {
namespace {

// The places in a data path at which each dataset is listed. One dataset may be spelled in several ways.
class DatasetPlaces {
 public:
  DatasetPlaces(const index::Job& job, const index::SetRequest& set)
      : job_(job), prefixes_(set.list.prefixes) {
    for (std::int64_t i = 0; i < std::ssize(prefixes_); ++i) by_name_[prefixes_[i]].push_back(i);
  }

  // Following links costs file operations on every rank, so that is done only for a name that is spelled
  // otherwise.
  std::vector<std::int64_t> find(const std::string& prefix) {
    if (const auto found = by_name_.find(prefix); found != by_name_.end()) return found->second;
    if (by_file_.empty()) {
      for (std::int64_t i = 0; i < std::ssize(prefixes_); ++i) by_file_[file_of(prefixes_[i])].push_back(i);
    }
    const auto found = by_file_.find(file_of(prefix));
    return found != by_file_.end() ? found->second : std::vector<std::int64_t>();
  }

 private:
  std::string file_of(const std::string& prefix) const {
    return canonical_path(job_.start.resolve(prefix) + ".idx");
  }

  const index::Job& job_;
  const std::vector<std::string>& prefixes_;
  std::map<std::string, std::vector<std::int64_t>> by_name_;
  std::map<std::string, std::vector<std::int64_t>> by_file_;
};

std::int64_t first_token_of(const OpenDataset& dataset, std::int64_t document) {
  return static_cast<std::int64_t>(document_start_bytes(dataset, document) / size_of(dataset.layout.dtype));
}

}  // namespace

MaskedDocuments::MaskedDocuments(std::span<const DocumentId> documents, const index::Job& job,
                                 const index::SetRequest& set, const index::Record& record) {
  if (documents.empty() || set.split != Split::kTrain) return;
  std::map<std::string, std::vector<std::int64_t>> by_dataset;
  for (const auto& [dataset, document] : documents) by_dataset[dataset].push_back(document);

  DatasetPlaces places(job, set);
  for (const auto& [dataset, numbers] : by_dataset) {
    const std::vector<std::int64_t> found = places.find(dataset);
    if (found.empty() && !file_status(job.start.resolve(dataset) + ".idx")) {
      throw UsageError(std::format(
          "--mask-documents: there is no dataset {}. Name each dataset as the data path does", dataset));
    }
    if (found.empty()) {
      warnings_.push_back(std::format(
          "--mask-documents names {}, which is not in the train data, so it masks nothing there", dataset));
    }
    const auto [lowest, highest] = std::ranges::minmax(numbers);
    for (const std::int64_t source : found) {
      const auto count = static_cast<std::int64_t>(record.datasets[source].layout.document_bounds) - 1;
      if (lowest < 0 || highest >= count) {
        throw UsageError(std::format("--mask-documents: {} has no document {}; they run from 0 to {}",
                                     dataset, lowest < 0 ? lowest : highest, count - 1));
      }
      sources_[source].documents.append_range(numbers);
    }
  }
  for (auto& [number, source] : sources_) {
    std::ranges::sort(source.documents);
    source.documents.erase(std::ranges::unique(source.documents).begin(), source.documents.end());
  }
}

bool MaskedDocuments::covers(std::int64_t number, const OpenDataset& dataset, std::int64_t token) const {
  const auto found = sources_.find(number);
  if (found == sources_.end()) return false;
  const Source& source = found->second;
  if (!source.has_edges.load(std::memory_order_acquire)) {
    const std::lock_guard lock(source.mutex);
    if (!source.has_edges) {
      source.edges.clear();  // An earlier attempt may have failed half way.
      for (const std::int64_t document : source.documents) {
        source.edges.push_back(first_token_of(dataset, document));
        source.edges.push_back(first_token_of(dataset, document + 1));
      }
      source.has_edges.store(true, std::memory_order_release);
    }
  }
  // A token is inside a document if an odd number of edges are at or before it.
  return (std::ranges::upper_bound(source.edges, token) - source.edges.begin()) % 2 == 1;
}

void MaskedDocuments::mark(std::int64_t source, const OpenDataset& dataset, std::int64_t first_token,
                           std::span<std::int32_t> tokens) const {
  const std::int32_t flag = covers(source, dataset, first_token) ? kNoLossFlag : 0;
  std::int32_t all = 0;
  for (std::int32_t& token : tokens) {
    all |= token;
    token |= flag;
  }
  if (!dataset.mask && (all < 0 || all >= kNoLossFlag))
    throw Error(std::format("{}.bin: --mask-documents needs ids from 0 to 2^30 - 1", *dataset.prefix));
}

}  // namespace dcp::batch
