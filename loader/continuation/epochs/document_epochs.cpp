#include "continuation/epochs/document_epochs.h"

#include <algorithm>
#include <numeric>

#include "continuation/epochs/epoch_random.h"
#include "dcp/error.h"
#include "order/numpy_random.h"

namespace dcp::index {
namespace {

void append_table(DocumentTable& table, const DocumentTable& more) {
  if (table.samples.size() + more.samples.size() >= UINT32_MAX)
    throw Error("a dataset with 2^31 samples or more cannot go on under another length; blend it in parts");
  if (!table.pack_bounds.empty()) table.pack_bounds.pop_back();
  for (const std::uint32_t bound : more.pack_bounds)
    table.pack_bounds.push_back(bound + static_cast<std::uint32_t>(table.samples.size()));
  table.samples.append_range(more.samples);
}

}  // namespace

DocumentEpochs::DocumentEpochs(const Tabulate& tabulate, const SourceHistory& history,
                               const SampleLayout& layout) {
  for (std::size_t i = 0; i < history.stints.size(); ++i) {
    begin_stint(tabulate, history.stints[i].layout, i);
    read(history.stints[i].samples);
  }
  if (history.stints.empty() || layout_ != layout) begin_stint(tabulate, layout, history.stints.size());
}

void DocumentEpochs::begin_stint(const Tabulate& tabulate, const SampleLayout& layout, std::size_t number) {
  layout_ = layout;
  stint_ = number;
  items_read_ = 0;
  DocumentTable whole = tabulate(layout, {});
  whole_items_ = whole.summary().size.items();
  whole_tokens_ = whole.tokens;
  if (seen_.empty()) {
    rest_items_ = 0;
    standing_ = Standing::unread(whole_tokens_, whole_items_);
    table_ = std::move(whole);
    return;
  }
  std::ranges::sort(seen_, {}, &SeenRange::first_token);
  table_ = tabulate(layout, seen_);
  rest_items_ = table_.summary().size.items();
  standing_.epoch_tokens = {table_.tokens, whole_tokens_};
  standing_.epoch_samples = {rest_items_, whole_items_};
  append_table(table_, whole);
}

// An epoch that has been read to its end stays the current one, since another layout may admit more of its
// tokens.
void DocumentEpochs::read(std::int64_t items) {
  const std::vector<std::uint32_t> order = whole_epochs(items);
  std::int64_t first = 0;
  if (const std::int64_t left = standing_.epoch_samples.front(); items > left) {
    const std::int64_t passed = (items - left - 1) / whole_items_;
    first = left + passed * whole_items_;
    standing_.epoch += passed + 1;
    standing_.tokens_seen += standing_.epoch_tokens.front() + passed * whole_tokens_;
    standing_.epoch_tokens.front() = whole_tokens_;
    standing_.epoch_samples.front() = whole_items_;
    seen_.clear();
  }
  for (const std::uint32_t item : std::span(order).subspan(first, items - first)) {
    for (const DocumentSample& row : rows_of(item)) {
      seen_.push_back({row.first_token, row.length, layout_.overflow == Overflow::kTruncate});
      standing_.tokens_seen += row.length;
      standing_.epoch_tokens.front() -= row.length;
    }
  }
  standing_.epoch_samples.front() -= items - first;
  items_read_ = items;
}

std::vector<std::uint32_t> DocumentEpochs::whole_epochs(std::int64_t items) const {
  std::vector<std::uint32_t> order;
  NumpyRandom fresh(layout_.seed);  // The first stint is shuffled as a run with no history is.
  EpochRandom later(layout_.seed, 0, stint_);
  const auto add_epoch = [&](std::int64_t first, std::int64_t count) {
    order.resize(order.size() + count);
    const std::span<std::uint32_t> epoch = std::span(order).last(count);
    std::iota(epoch.begin(), epoch.end(), static_cast<std::uint32_t>(first));
    stint_ == 0 ? fresh.shuffle(epoch) : later.shuffle(epoch);
  };
  add_epoch(0, rest_items_);
  while (std::ssize(order) < items) add_epoch(rest_items_, whole_items_);
  return order;
}

std::vector<std::uint32_t> DocumentEpochs::order(std::int64_t items) const {
  const std::vector<std::uint32_t> all = whole_epochs(items_read_ + items);
  return {all.begin() + items_read_, all.begin() + items_read_ + items};
}

std::span<const DocumentSample> DocumentEpochs::rows_of(std::uint32_t item) const {
  const std::vector<std::uint32_t>& bounds = table_.pack_bounds;
  const std::span<const DocumentSample> rows = table_.samples;
  return bounds.empty() ? rows.subspan(item, 1) : rows.subspan(bounds[item], bounds[item + 1] - bounds[item]);
}

}  // namespace dcp::index
