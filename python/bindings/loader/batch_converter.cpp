#include "bindings/loader/batch_converter.h"

#include <algorithm>
#include <array>

#include "dcp/error.h"

namespace dcp::python {

BatchConverter::BatchConverter(const BatchFields& fields, ArrayMaker make_array, LoaderOptions& options)
    : fields_(fields), make_array_(std::move(make_array)) {
  if (!fields.create_attention_mask && !fields.reset_attention_mask) return;
  if (options.data.has_document_samples() || options.dataloader_inter_document_masking) {
    throw UsageError("a dense attention mask goes only with GPT samples that have no cu_seqlens");
  }
  if (options.device)
    throw UsageError("a dense attention mask is made only on the host: leave out device, or the mask");
  const Grid grid = options.whole_rows || fields.single_sample ? Grid() : options.grid;
  // Megatron keeps the mask's rows in zigzag order under either layout, so other positions cannot serve it.
  if (fields.reset_attention_mask && options.cp_layout == CpLayout::kContiguous && grid.sizes().cp > 1)
    throw UsageError("reset_attention_mask with --linear-cp-layout contiguous needs --whole-rows");
  if (options.data.seq_length < 1) return;  // The reader says what is wrong.
  mask_ = std::make_unique<const AttentionMask>(
      grid.slices_of(grid.world_size() == 1 ? 0 : options.rank, options.data.seq_length),
      options.data.seq_length);
  if (fields.reset_attention_mask) {
    // Positions that restart say where the documents are, even to a rank that holds a slice.
    positions_only_serve_mask_ = !std::exchange(options.reset_position_ids, true);
    options.all_fields = true;
  }
}

template <typename T>
nb::object BatchConverter::rows_of(T* data, std::int64_t rows, std::initializer_list<std::size_t> row_shape,
                                   nb::handle owner, std::optional<int> device) const {
  std::array<std::size_t, 4> shape = {static_cast<std::size_t>(rows)};
  std::ranges::copy(row_shape, shape.begin() + 1);
  return make_array_(data,
                     std::span(shape).first(1 + row_shape.size()).subspan(fields_.single_sample ? 1 : 0),
                     owner, device);
}

template <typename T>
nb::object BatchConverter::rows_of(std::vector<T> values, std::int64_t rows,
                                   std::initializer_list<std::size_t> row_shape) const {
  T* const data = values.data();
  return rows_of(data, rows, row_shape, owner_of(std::move(values)));
}

nb::dict BatchConverter::operator()(Batch batch) {
  const auto columns = static_cast<std::size_t>(batch.columns);
  const nb::capsule memory = owner_of(std::move(batch.memory));
  nb::dict fields;
  const auto add = [&](const auto& key, auto field) {
    if (!field.empty()) fields[key] = rows_of(field.data(), batch.rows, {columns}, memory, batch.device);
  };
  add(tokens_, batch.tokens);
  add(labels_, batch.labels);
  add(loss_mask_, batch.loss_mask);
  if (positions_only_serve_mask_) {
    fields[position_ids_] = plain_positions(batch);
  } else {
    add(position_ids_, batch.position_ids);
  }
  add(padding_mask_, batch.padding_mask);
  if (mask_) fields["attention_mask"] = attention_mask(batch);

  if (fields_.cu_seqlens_by_row) {
    add_cu_seqlens_by_row(batch, fields);
  } else if (!batch.cu_seqlens.empty()) {
    const auto offsets = [&](std::vector<std::int32_t>& on_host, std::span<std::int32_t> on_device) {
      const std::array shape = {on_host.size()};
      if (batch.device) return make_array_(on_device.data(), shape, memory, batch.device);
      std::int32_t* const data = on_host.data();
      return make_array_(data, shape, owner_of(std::move(on_host)));
    };
    fields[cu_seqlens_] = offsets(batch.cu_seqlens, batch.device_cu_seqlens);
    fields[cu_seqlens_padded_] = offsets(batch.cu_seqlens_padded, batch.device_cu_seqlens_padded);
    fields[max_seqlen_] = batch.max_seqlen;
    fields[local_cp_size_] = batch.local_cp_size;
    fields[local_cp_rank_] = batch.local_cp_rank;
  }
  if (fields_.dataset_id) {
    std::vector<std::int16_t> sources(batch.rows);
    std::ranges::transform(batch.samples, sources.begin(), &SampleId::source);
    fields["dataset_id"] = rows_of(std::move(sources), batch.rows, {});
  }
  return fields;
}

nb::tuple BatchConverter::operator()(std::vector<Batch> step, std::int64_t number) {
  nb::object totals = nb::none();
  nb::object padded_totals = nb::none();
  if (const auto sums = step.empty() ? std::nullopt : step.front().totals)
    totals = nb::make_tuple(sums->supervised_tokens, sums->length_sum, sums->squared_length_sum);
  if (const auto sums = step.empty() ? std::nullopt : step.front().padded_totals)
    padded_totals = nb::make_tuple(sums->length_sum, sums->squared_length_sum);
  nb::list batches;
  nb::list host_offsets;
  for (Batch& batch : step) {
    using Numbers = std::span<const std::int32_t>;
    for (const Numbers numbers :
         {Numbers(batch.cu_seqlens), Numbers(batch.cu_seqlens_padded), Numbers(&batch.dummy_tokens, 1)}) {
      if (batch.padded_totals) host_offsets.append(nb::bytes(numbers.data(), numbers.size_bytes()));
    }
    batches.append((*this)(std::move(batch)));
  }
  return nb::make_tuple(batches, number, totals, padded_totals, host_offsets);
}

// The batch's own positions stay as they are, since after Ctrl-C the same batch comes here again.
nb::object BatchConverter::plain_positions(const Batch& batch) const {
  std::vector<std::int64_t> positions;
  for (std::int64_t row = 0; row < batch.rows; ++row) positions.append_range(mask_->queries());
  return rows_of(std::move(positions), batch.rows, {mask_->queries().size()});
}

nb::object BatchConverter::attention_mask(const Batch& batch) {
  if (causal_mask_.is_valid()) return causal_mask_;
  std::unique_ptr<bool[]> mask;
  {
    const nb::gil_scoped_release release;
    mask =
        fields_.reset_attention_mask ? mask_->make(batch.rows, batch.position_ids) : mask_->make(batch.rows);
  }
  bool* const data = mask.get();
  nb::object array =
      rows_of(data, batch.rows, {1, mask_->queries().size(), mask_->key_count()}, owner_of(std::move(mask)));
  if (!fields_.reset_attention_mask) causal_mask_ = array;
  return array;
}

// Each row has its own offsets from 0, filled up with its length to a fixed size.
void BatchConverter::add_cu_seqlens_by_row(const Batch& batch, nb::dict& fields) const {
  const auto length = static_cast<std::int32_t>(batch.columns);
  const std::size_t width = length + 1;
  std::vector<std::int32_t> offsets(batch.rows * width, length);
  std::vector<std::int32_t> longest(batch.rows);
  std::size_t next = 1;
  for (std::int64_t row = 0; row < batch.rows; ++row) {
    std::int32_t* out = &offsets[row * width];
    for (*out = 0; *out < length; ++out) {
      const std::int32_t end = batch.cu_seqlens.at(next++) - row * length;
      if (out + 1 == &offsets[row * width] + width) throw Error("a row has more documents than tokens");
      longest[row] = std::max(longest[row], end - *out);
      out[1] = end;
    }
  }
  fields["cu_seqlens"] = rows_of(std::move(offsets), batch.rows, {width});
  fields["max_seqlen"] = rows_of(std::move(longest), batch.rows, {});
}

}  // namespace dcp::python
