// What a job's options mean for the planners.

#include <algorithm>
#include <format>
#include <utility>

#include "dcp/batch_reader.h"
#include "dcp/error.h"
#include "samples/sample_kind.h"

namespace dcp {

PackingOptions BatchOptions::packing_for(Scheduler scheduler) const {
  const GridPlace sizes = grid.sizes();
  PackingOptions options = {.scheduler = scheduler,
                            .dp = sizes.dp,
                            .cp = sizes.cp,
                            .min_dynamic_context_parallel_size = min_dynamic_context_parallel_size,
                            .microbatch_multiple = microbatch_multiple,
                            .sequence_parallel_size = sequence_parallel ? sizes.tp : 1,
                            .cost = cost,
                            .padding = pack_padding,
                            .cp_layout = cp_layout,
                            .dynamic_group_sizes = dynamic_group_sizes,
                            .pipeline = {.stages = planned_pipeline_stages.value_or(sizes.pp),
                                         .virtual_stages = virtual_pipeline_stages,
                                         .has_fixed_shapes = fixed_shape_sequences.has_value()}};
  const int ranks = options.largest_group();
  const std::int64_t length = std::clamp<std::int64_t>(data.seq_length, 0, INT32_MAX);
  const int group_size = index::sample_kind_of(data).traits().group_size;
  const std::int64_t share =
      group_size * padded_length(length, ranks, options.sequence_parallel_size) / ranks;
  const std::int64_t alignment = options.pack_alignment();
  const std::int64_t rank_tokens =
      max_seqlen_per_dp_cp_rank.value_or((share + alignment - 1) / alignment * alignment);
  if (!std::in_range<std::int32_t>(rank_tokens))
    throw UsageError("--max-seqlen-per-dp-cp-rank must be below 2^31");
  options.max_seqlen_per_dp_cp_rank = static_cast<std::int32_t>(rank_tokens);
  return options;
}

std::optional<PackingOptions> BatchOptions::packing() const {
  if (!sequence_packing_scheduler) return std::nullopt;
  const Scheduler scheduler = *sequence_packing_scheduler;
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) throw UsageError(std::format("--sequence-packing-scheduler {} {}", name_of(scheduler), what));
  };
  require(index::sample_kind_of(data).traits().has_variable_lengths, "needs --sft or --use-varlen-dataset");
  require(!data.full_validation || data.epochs,
          "cannot be used with --full-validation, whose steps have one sample for each rank. With --epochs, "
          "validation reads every sample once");
  require(!grid.has_contiguous_slices(),
          "needs head-tail slices: name the axis cp. For contiguous ones, add --linear-cp-layout contiguous");
  require(
      scheduler != Scheduler::kBestFit || (micro_batch_size == 1 && eval_micro_batch_size.value_or(1) == 1),
      "makes each micro-batch one pack, so --micro-batch-size must be 1");
  PackingOptions options = packing_for(scheduler);
  check_options(options);
  require(longest_sample(options) >= data.seq_length,
          std::format("fits samples of at most {} tokens on these ranks, fewer than --seq-length {}. Raise "
                      "--max-seqlen-per-dp-cp-rank",
                      longest_sample(options), data.seq_length));
  if (const int group_size = index::sample_kind_of(data).traits().group_size; group_size > 1) {
    const std::int64_t needed =
        group_size * padded_length(data.seq_length, options.largest_group(), options.sequence_parallel_size);
    require(longest_sample(options) >= needed,
            std::format("keeps a preference pair in one pack, which may take {} tokens, but these ranks fit "
                        "{}. Raise --max-seqlen-per-dp-cp-rank",
                        needed, longest_sample(options)));
    require(!pack_padding.max_sequences,
            "cannot limit the sequences in a pack of preference pairs. Give --fixed-shape-sequences in place "
            "of --cuda-graph-thd-max-packed-sequences");
  }
  return options;
}

DataOptions BatchOptions::cache_options() const {
  DataOptions complete = data;
  if (sequence_packing_scheduler == Scheduler::kBestFit) complete.best_fit = packing();
  return complete;
}

}  // namespace dcp
