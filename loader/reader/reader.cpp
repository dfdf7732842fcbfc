#include "reader/reader.h"

#include <format>
#include <numeric>

#include "batch/expand.h"
#include "continuation/start.h"
#include "dcp/error.h"
#include "dcp/internal/read_batch.h"

namespace dcp::batch {
namespace {

RankView whole_row(const BatchOptions& options) {
  return {.slices = {{0, static_cast<std::int32_t>(options.data.seq_length)}},
          .fields = {.padding = index::sample_kind_of(options.data).traits().has_variable_lengths}};
}

std::vector<Slice> row_slices(const BatchOptions& options, std::int64_t width) {
  // Packs pad each sample for their own group.
  if (options.whole_rows || options.sequence_packing_scheduler)
    return {{0, static_cast<std::int32_t>(width)}};
  std::vector<Slice> slices = options.grid.slices_of(options.rank, width);
  if (options.cp_layout != CpLayout::kContiguous) return slices;
  const auto part = static_cast<std::int32_t>(slices.front().length * slices.size());
  return {{options.grid.place_of(options.rank).cp * part, part}};
}

// Rows are padded to the chosen multiple, and to one that context and sequence parallelism can divide.
std::function<std::vector<Slice>(std::int64_t)> narrow_slices(const BatchOptions& options,
                                                              std::int64_t chosen) {
  if (chosen < 1 || chosen > INT32_MAX) throw UsageError("--pad-to-multiple-of must be from 1 to 2147483647");
  if (options.sequence_packing_scheduler ||
      !index::sample_kind_of(options.data).traits().has_variable_lengths) {
    throw UsageError(
        "--pad-to-multiple-of is for padded rows, so it needs --sft, --preference or --use-varlen-dataset, "
        "and no --sequence-packing-scheduler");
  }
  const GridPlace sizes = options.grid.sizes();
  const std::int64_t multiple =
      std::lcm(chosen, padded_length(1, sizes.cp, options.sequence_parallel ? sizes.tp : 1));
  return [options, multiple](std::int64_t longest) {
    return row_slices(options,
                      std::min((longest + multiple - 1) / multiple * multiple, options.data.seq_length));
  };
}

RankView view_of(const BatchOptions& options) {
  const GridPlace place = options.grid.place_of(options.rank);
  const GridPlace sizes = options.grid.sizes();
  RankView view = whole_row(options);
  view.rows = rows_of(options);
  view.slices = row_slices(options, options.data.seq_length);
  if (options.pad_to_multiple_of) view.narrow_slices = narrow_slices(options, *options.pad_to_multiple_of);
  view.packing = options.packing();
  view.shape = pack_shape(options.whole_rows, options.fixed_shape_sequences, view.packing);
  view.cp_size = sizes.cp;
  view.cp_rank = place.cp;
  view.fields.inputs = options.all_fields || place.pp == 0;
  view.fields.targets = options.all_fields || place.pp == sizes.pp - 1;
  return view;
}

// Null unless the options continue training.
const LoaderState* continued_state(const BatchOptions& options) {
  const std::optional<LoaderState>& state = options.data.continue_from;
  return state && options.split == Split::kTrain ? &*state : nullptr;
}

std::int64_t start_of(const BatchOptions& options) {
  const LoaderState* const state = continued_state(options);
  return state != nullptr && options.consumed_samples == 0 ? index::position_of(*state)
                                                           : options.consumed_samples;
}

BatchOptions starting_at(BatchOptions options, std::int64_t consumed_samples) {
  options.consumed_samples = consumed_samples;
  return options;
}

std::shared_ptr<const index::Job> job_of(const BatchOptions& options, const std::optional<index::Pin>& pin) {
  auto job = std::make_shared<index::Job>(options.cache_options(),
                                          pin ? pin->start : index::WorkingDirectory::current());
  if (continued_state(options) != nullptr) index::apply_continue_from(*job, pin ? &*pin : nullptr);
  return job;
}

}  // namespace

Reader::Reader(const BatchOptions& options)
    : Reader(options,
             options.pin.transform([](const DataPin& pin) { return index::Pin::decode(pin.bytes); })) {}

Reader::Reader(const BatchOptions& options, const std::optional<index::Pin>& pin)
    : Reader(starting_at(options, start_of(options)), job_of(options, pin), nullptr, pin ? &*pin : nullptr) {
  if (const LoaderState* const state = continued_state(options))
    index::check_plain_continuation(*state, set_->cached());
}

Reader::Reader(const Reader& other, std::int64_t consumed_samples,
               const std::shared_ptr<const index::Job>& job)
    : Reader(starting_at(other.options_, consumed_samples), job, other.set_, &other.set_->files.pin()) {}

std::shared_ptr<const Reader> Reader::resume(const LoaderState& state) const {
  // The state that this reader was continued from fits it, although the options are no longer that state's.
  const LoaderState* const origin = continued_state(options_);
  if (origin != nullptr && *origin == state) {
    auto job = std::make_shared<index::Job>(*set_->job);
    job->begin_with(std::nullopt);
    index::apply_continue_from(*job, nullptr);
    return std::make_shared<const Reader>(*this, index::position_of(state), job);
  }
  auto resumed = std::make_shared<const Reader>(*this, index::position_of(state),
                                                index::job_for_resume(set_->job, state));
  index::check_same_order(state, resumed->set().cached());
  return resumed;
}

Reader::Reader(BatchOptions options, std::shared_ptr<const index::Job> job,
               const std::shared_ptr<const OpenedSet>& open, const index::Pin* pin)
    : options_(std::move(options)),
      kind_(job->kind()),
      by_step_(kind_.traits().has_variable_lengths),
      view_(view_of(options_)),

      schedule_(options_, choose_set(options_, *job)) {
  if (options_.dataloader_inter_document_masking && view_.rows.count * options_.data.seq_length > INT32_MAX) {
    throw UsageError("cu_seqlens cannot count 2^31 tokens or more in a micro-batch");
  }
  if (options_.fixed_shape_sequences && !view_.packing && !options_.dataloader_inter_document_masking) {
    throw UsageError(
        "--fixed-shape-sequences is for batches with cu_seqlens; these have fixed shapes already");
  }
  const index::SetRequest& request = choose_set(options_, *job);
  check_steps(*job, request);
  if (open && &open->set == &request) {
    set_ = open;
  } else if (open && open->job != job) {
    const index::Pin later = index::pin_later_phase(*job, request, start_policy(options_), open->files.pin());
    set_ = std::make_shared<const OpenedSet>(options_, std::move(job), request, &later);
  } else {
    set_ = std::make_shared<const OpenedSet>(options_, std::move(job), request, pin);
  }
  schedule_.limit_to(set_->samples());
}

// Refuses at the start what would otherwise stop the job on its way.
void Reader::check_steps(const index::Job& job, const index::SetRequest& set) const {
  const bool is_static = view_.packing && view_.packing->scheduler != Scheduler::kDefaultDynamicCp;
  for (const index::StepSizes::Stretch& stretch : schedule_.stretches()) {
    if (is_static && stretch.step_samples % (view_.rows.dp_size * options_.microbatch_multiple) != 0) {
      throw UsageError(
          std::format("the global batch size {} is not a multiple of the data-parallel size {} x the {} "
                      "micro-batches that virtual pipeline stages take together",
                      stretch.step_samples, view_.rows.dp_size, options_.microbatch_multiple));
    }
  }
  const std::int64_t phase_end = set.first_sample + set.samples.value_or(0);
  const std::int64_t last = schedule_.consumed_after(schedule_.steps());
  if (set.split == Split::kTrain && phase_end < job.run_samples && last != phase_end &&
      !options_.to_end_of_data) {
    throw UsageError(
        std::format("steps from sample {} miss the next phase's start at sample {}. Resume with the batch "
                    "size that the run began with",
                    options_.consumed_samples, phase_end));
  }
}

RankView Reader::view_of_rank(int rank) const {
  BatchOptions options = options_;
  options.rank = rank;
  return view_of(options);
}

std::int64_t Reader::units_per_step() const { return by_step_ ? 1 : schedule_.step(0).microbatches; }

std::uint64_t Reader::unit_bytes() const {
  const std::int64_t columns = view_.packing ? view_.packing->max_seqlen_per_dp_cp_rank : view_.columns();
  return BatchPool::bytes_for(view_.rows.count * columns) *
         (by_step_ ? std::max<std::int64_t>(schedule_.step(0).microbatches, 1) : 1);
}

std::vector<Batch> Reader::assemble(std::vector<CompactBatch> gathered, Device* device) const {
  return device != nullptr ? device->assemble(std::move(gathered)) : expand(std::move(gathered), set_->pool);
}

PrefetchUnit Reader::read_unit(std::int64_t index, Device* device) const {
  if (by_step_)
    return assemble(ReadBatch::run([&] { return kind_.gather_step(*set_, view_, schedule_.step(index)); }),
                    device);
  const auto [step, microbatch] = schedule_.step_of_microbatch(index);
  std::vector<CompactBatch> gathered;
  gathered.push_back(ReadBatch::run([&] { return kind_.gather_microbatch(*set_, view_, step, microbatch); }));
  return assemble(std::move(gathered), device);
}

std::vector<Batch> Reader::read_step(std::int64_t index) const {
  return assemble(ReadBatch::run([&] { return kind_.gather_step(*set_, view_, schedule_.step(index)); }),
                  nullptr);
}

Batch Reader::read_sample(std::int64_t number) const {
  return expand(ReadBatch::run([&] { return kind_.gather_sample(*set_, whole_row(options_), number); }),
                set_->pool);
}

}  // namespace dcp::batch
