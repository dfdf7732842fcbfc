// One dataset's order of samples from its history on, as the index cache needs it. Each kind of sample makes
// its own in SampleKind::continue_order(). The three arrays keep the meaning that they have for that kind, so
// a continued run is read by the same code, and at the same speed.
//
// An order holds no tables between calls. Each call replays the history, and calls may run concurrently.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "cache/output_file.h"
#include "continuation/history.h"
#include "continuation/standing.h"
#include "samples/dataset_plan.h"

namespace dcp::index {

class DocumentKind;

class ContinuedOrder {
 public:
  // `fresh` is the dataset's plan without a history.
  ContinuedOrder(DatasetPlan fresh, SourceHistory history, const SampleLayout& layout)
      : fresh_(std::move(fresh)), history_(std::move(history)), layout_(layout) {}
  virtual ~ContinuedOrder() = default;

  // The history's part in the name of the cache entry.
  std::string description() const { return History{.sources = {history_}}.fingerprint(); }

  virtual Standing standing() const = 0;
  // The whole samples that the current epoch has left.
  virtual std::int64_t samples_left() const = 0;
  // An estimate of the most that write() holds at once.
  virtual std::uint64_t memory_bytes() const = 0;
  // Writes the document index, the sample index and the shuffle index of the next samples. Returns
  // standing().
  virtual Standing write(std::int64_t samples, std::span<OutputFile> arrays) const = 0;

 protected:
  const DatasetPlan fresh_;
  const SourceHistory history_;
  const SampleLayout layout_;
};

std::shared_ptr<const ContinuedOrder> continue_gpt_order(const DatasetPlan& fresh, SourceHistory history,
                                                         const SampleLayout& layout);
std::shared_ptr<const ContinuedOrder> continue_document_order(const DocumentKind& kind,
                                                              const DatasetPlan& fresh, SourceHistory history,
                                                              const SampleLayout& layout);

// Where a dataset stands before the plan's first sample.
inline Standing standing_of(const DatasetPlan& plan) {
  return plan.continued ? plan.continued->standing()
                        : Standing::unread(plan.tokens_per_epoch, plan.table.size.items());
}

}  // namespace dcp::index
