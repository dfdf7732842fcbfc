// The form in which Python gets a Batch: a dict of arrays that own the batch's memory together.
//
// Thread safety: calls need the GIL, which they release while they fill a dense mask.
#pragma once

#include <memory>

#include "bindings/arrays.h"
#include "bindings/attention_mask.h"
#include "dcp/loader.h"

namespace dcp::python {

struct FormOptions {
  bool single_sample = false;  // A whole row, without the axis of rows.
  bool create_attention_mask = false;
  bool reset_attention_mask = false;
  // As Megatron's datasets have them: `cu_seqlens` and `max_seqlen` for each row, and a blend's `dataset_id`.
  bool cu_seqlens_by_row = false;
  bool dataset_id = false;
};

class BatchForm {
 public:
  // Adds to `options` what the form needs of the reader.
  BatchForm(const FormOptions& form, ArrayMaker make_array, LoaderOptions& options);
  explicit BatchForm(ArrayMaker make_array) : make_array_(std::move(make_array)) {}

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

  FormOptions form_;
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
