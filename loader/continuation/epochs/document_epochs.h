// The order of one source's variable-length samples or packs, from any point of its history on.
//
// These are always read epoch by epoch, so under an unchanged layout the source goes on in the same order.
// After a change of length or of packing, a table is made of what the current epoch has left. That table is
// read first.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "continuation/history.h"
#include "continuation/standing.h"
#include "samples/documents/document_table.h"

namespace dcp::index {

class DocumentEpochs {
 public:
  // Makes the source's table under a layout, without the tokens that were seen.
  using Tabulate = std::function<DocumentTable(const SampleLayout&, std::span<const SeenRange>)>;

  // Replays the history, and then stands ready to go on under `layout`.
  DocumentEpochs(const Tabulate& tabulate, const SourceHistory& history, const SampleLayout& layout);

  // The rest of the epoch in which the layout began, if that was not its start, and then a whole epoch.
  const DocumentTable& table() const { return table_; }
  // The next items of table().
  std::vector<std::uint32_t> order(std::int64_t items) const;
  const Standing& standing() const { return standing_; }

 private:
  void begin_stint(const Tabulate& tabulate, const SampleLayout& layout, std::size_t number);
  void read(std::int64_t items);
  // The stint's first items, up to the end of the epoch that holds the last one asked for.
  std::vector<std::uint32_t> whole_epochs(std::int64_t items) const;
  std::span<const DocumentSample> rows_of(std::uint32_t item) const;

  SampleLayout layout_;
  std::size_t stint_ = 0;
  DocumentTable table_;
  std::int64_t rest_items_ = 0;   // The items at the front of the table that finish an epoch.
  std::int64_t whole_items_ = 0;  // The items after those.
  std::int64_t whole_tokens_ = 0;
  std::int64_t items_read_ = 0;  // In this stint.
  std::vector<SeenRange> seen_;  // In the current epoch.
  Standing standing_;
};

}  // namespace dcp::index
