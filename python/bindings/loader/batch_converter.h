// Converts a Batch into what Python gets: a dict of arrays that share ownership of the batch's memory.
//
// Thread safety: calls need the GIL, which they release while they fill a dense mask.
#pragma once

#include <memory>

#include "bindings/arrays.h"
#include "bindings/loader/attention_mask.h"
#include "dcp/config/settings.h"

namespace dcp::python {

struct BatchFields : config::BatchFieldSettings {
  bool single_sample = false;  // The batch is one whole row, and its arrays have no axis of rows.
};

class BatchConverter {
 public:
  // Adds to `options` what these fields need from the reader.
  BatchConverter(const BatchFields& fields, ArrayMaker make_array, LoaderOptions& options);
  explicit BatchConverter(ArrayMaker make_array) : make_array_(std::move(make_array)) {}

  nb::dict operator()(Batch batch);
  // The arguments of a dcp_data.Step.
  nb::tuple operator()(std::vector<Batch> step, std::int64_t number);

 private:
  // An array of `rows` x `row_shape`.
  template <typename T>
  nb::object rows_of(T* data, std::int64_t rows, std::initializer_list<std::size_t> row_shape,
                     nb::handle owner, std::optional<int> device = {}) const;
  template <typename T>
  nb::object rows_of(std::vector<T> values, std::int64_t rows,
                     std::initializer_list<std::size_t> row_shape) const;
  nb::object plain_positions(const Batch& batch) const;
  nb::object attention_mask(const Batch& batch);
  void add_cu_seqlens_by_row(const Batch& batch, nb::dict& fields) const;

  BatchFields fields_;
  ArrayMaker make_array_;
  std::unique_ptr<const AttentionMask> mask_;
  bool positions_only_serve_mask_ = false;
  nb::object causal_mask_;  // The same for every batch, so they share it.
  // Made once: a short batch takes less time to read than its keys would to hash.
  nb::str tokens_{"tokens"}, labels_{"labels"}, loss_mask_{"loss_mask"}, position_ids_{"position_ids"};
  nb::str padding_mask_{"padding_mask"}, cu_seqlens_{"cu_seqlens"}, cu_seqlens_padded_{"cu_seqlens_padded"};
  nb::str max_seqlen_{"max_seqlen"}, local_cp_size_{"local_cp_size"}, local_cp_rank_{"local_cp_rank"};
};

}  // namespace dcp::python
