// The cache's arrays for variable-length samples and packs that go on from a history.

#include <vector>

#include "continuation/continued_order.h"
#include "continuation/epochs/document_epochs.h"
#include "samples/documents/document_kind.h"

namespace dcp::index {
namespace {

class ContinuedDocumentOrder final : public ContinuedOrder {
 public:
  ContinuedDocumentOrder(const DocumentKind& kind, const DatasetPlan& fresh, SourceHistory history,
                         const SampleLayout& layout)
      : ContinuedOrder(fresh, std::move(history), layout), kind_(kind) {}

  Standing standing() const override {
    return history_.stints.empty() ? standing_of(fresh_) : replay().standing();
  }

  std::int64_t samples_left() const override { return standing().epoch_samples.front(); }

  // A replay holds several tables at once: a whole epoch, the rest of one, and their copies while they are
  // packed.
  std::uint64_t memory_bytes() const override {
    return 6 * fresh_.sample_index.file_bytes() + 3 * fresh_.shuffle_index.file_bytes();
  }

  Standing write(std::int64_t samples, std::span<OutputFile> arrays) const override {
    const DocumentEpochs epochs = replay();
    const DocumentTable& table = epochs.table();
    const std::vector<std::uint32_t> order = epochs.order(samples);
    arrays[0].start_array({NpyType::kUInt32, table.pack_bounds.size()});
    arrays[0].append(std::span(table.pack_bounds));
    arrays[1].start_array({NpyType::kInt64, table.samples.size(), 3});
    arrays[1].append(std::span(table.samples));
    arrays[2].start_array({NpyType::kUInt32, order.size()});
    arrays[2].append(std::span(order));
    return epochs.standing();
  }

 private:
  DocumentEpochs replay() const {
    const auto tabulate = [this](const SampleLayout& layout, std::span<const SeenRange> seen) {
      return kind_.build_table(layout.options(), *fresh_.source, Split::kTrain, seen);
    };
    return {tabulate, history_, layout_};
  }

  const DocumentKind& kind_;
};

}  // namespace

std::shared_ptr<const ContinuedOrder> continue_document_order(const DocumentKind& kind,
                                                              const DatasetPlan& fresh, SourceHistory history,
                                                              const SampleLayout& layout) {
  return std::make_shared<const ContinuedDocumentOrder>(kind, fresh, std::move(history), layout);
}

}  // namespace dcp::index
