#include "dcp/batch_reader.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "files/stored_tokens.h"
#include "order/set_cursor.h"
#include "reader/reader.h"

namespace dcp {
namespace {

void check_number(std::string_view what, std::int64_t number, std::int64_t first, std::int64_t count) {
  if (number < first || number - first >= count) {
    throw UsageError(count == 0 ? std::format("there is no {} {}: it is past the end", what, number)
                                : std::format("there is no {} {}; they run from {} to {}", what, number,
                                              first, first + count - 1));
  }
}

SamplePiece piece_of(const batch::OpenDataset& dataset, batch::Extent extent) {
  const IdxLayout& layout = dataset.layout;
  const auto start_bytes = [&](std::int64_t document) {
    return batch::document_start_bytes(dataset, document);
  };
  const auto later = std::views::iota(std::int64_t{1}, static_cast<std::int64_t>(layout.document_bounds));
  const auto document = static_cast<std::int64_t>(
      std::ranges::partition_point(later,
                                   [&](std::int64_t d) { return start_bytes(d) <= extent.offset_bytes; }) -
      later.begin());
  std::vector<std::int32_t> ids(extent.tokens);
  batch::read_tokens(dataset, extent.offset_bytes, std::span(ids));
  const auto first_token =
      static_cast<std::int64_t>((extent.offset_bytes - start_bytes(document)) / size_of(layout.dtype));
  return {*dataset.prefix, document, first_token, {ids.begin(), ids.end()}};
}

}  // namespace

BatchReader::BatchReader(const BatchOptions& options)
    : reader_(std::make_shared<const batch::Reader>(options)) {}

std::int64_t BatchReader::first_step() const { return reader_->schedule().first_step(); }

std::int64_t BatchReader::steps() const { return reader_->schedule().steps(); }

std::vector<Batch> BatchReader::read_step(std::int64_t step) const {
  check_number("step", step, first_step(), steps());
  return reader_->read_step(step - first_step());
}

std::vector<std::int32_t> BatchReader::lengths_of_step(std::int64_t step) const {
  check_number("step", step, first_step(), steps());
  const batch::OpenedSet& set = reader_->set();
  return set.job->kind().lengths_of_step(set, reader_->view(), reader_->schedule().step(step - first_step()));
}

std::int64_t BatchReader::sample_count() const { return reader_->set().samples(); }

Batch BatchReader::read_sample(std::int64_t number) const {
  check_number("sample", number, 0, sample_count());
  return reader_->read_sample(number);
}

std::vector<SamplePiece> BatchReader::pieces_of(std::int64_t number) const {
  check_number("sample", number, 0, sample_count());
  const batch::OpenedSet& set = reader_->set();
  batch::SetCursor cursor(set.files);
  cursor.seek(number);
  const batch::OpenDataset& dataset = cursor.dataset();
  std::vector<SamplePiece> pieces;
  for (const batch::Extent extent : set.job->kind().extents_of(set, number)) {
    if (extent.tokens > 0) pieces.push_back(piece_of(dataset, extent));
  }
  set.files.check_not_overwritten(std::array{SampleId{number, cursor.source()}});
  return pieces;
}

const std::vector<std::string>& BatchReader::sources() const { return reader_->set().set.list.prefixes; }

LoaderState BatchReader::state_at(std::int64_t consumed_samples, std::optional<std::int64_t> step) const {
  const batch::OpenedSet& set = reader_->set();
  check_number("position", consumed_samples, set.set.first_sample, set.samples() + 1);
  return index::state_of(set.cached(), set.blend, consumed_samples, step);
}

DataPin BatchReader::pin() const { return {reader_->set().files.pin().encode()}; }

}  // namespace dcp
