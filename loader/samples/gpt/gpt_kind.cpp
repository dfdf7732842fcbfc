#include "samples/gpt/gpt_kind.h"

#include "continuation/continued_order.h"
#include "dcp/error.h"
#include "dcp/internal/parallel.h"
#include "job/schedule.h"
#include "samples/gpt/dataset_indices.h"
#include "samples/gpt/gpt_batches.h"
#include "samples/gpt/gpt_samples.h"
#include "samples/gpt/special_ids.h"

namespace dcp::index {
namespace {

class GptPlanner final : public DatasetPlanner {
 public:
  explicit GptPlanner(const Job& job) : job_(job) {}

  DatasetPlan plan(const SetRequest& set, const Source& source,
                   std::optional<std::int64_t> samples) override {
    return plan_gpt_dataset(source.part(set.split), job_.options.seq_length, samples,
                            keeps_partial_sample(job_, set), set.epochs.value_or(1));
  }
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work) const override {
    parallel_for(count, work);
  }
  std::uint64_t kept_bytes() const override { return 0; }

 private:
  const Job& job_;
};

}  // namespace

SampleKind::Traits GptKind::traits() const {
  return {.cache_class = "GPTDataset", .shares_cache_with_megatron = true};
}

void GptKind::check_options(const DataOptions& options) const {
  if (options.overflow != Overflow::kError)
    throw UsageError("--overflow needs --sft or --use-varlen-dataset");
  if (options.tokenizer && options.tokenizer->options.type == "SFTTokenizer") {
    throw UsageError(
        "--tokenizer-type SFTTokenizer needs --sft or --use-varlen-dataset, since dcp lacks the pad ids "
        "of its prompt formats. For GPT samples, give HuggingFaceTokenizer");
  }
}

std::string GptKind::describe(const Job& job, const SetRequest& set) const {
  return std::string(keeps_partial_sample(job, set) ? "GPT, with the partial last sample" : kMegatronSamples);
}

void GptKind::examine(const IdxFile&, Source& source) const { refuse_unread_loss_mask(source); }

std::int64_t GptKind::min_tokens(const Job& job, const SetRequest& set) const {
  return keeps_partial_sample(job, set) ? 2 : job.options.seq_length + 1;
}

std::unique_ptr<DatasetPlanner> GptKind::make_planner(const Job& job, std::span<const SetRequest>,
                                                      const Sources&) const {
  return std::make_unique<GptPlanner>(job);
}

std::shared_ptr<const ContinuedOrder> GptKind::continue_order(const DatasetPlan& fresh, SourceHistory history,
                                                              const SampleLayout& layout) const {
  return continue_gpt_order(fresh, std::move(history), layout);
}

// Windows run over sequences, so the bounds of documents do not matter.
void GptKind::check_opened(batch::PinnedDataset&) const {}

void GptKind::choose_special_ids(const BatchOptions& options, batch::TokenRules& rules) const {
  batch::choose_gpt_special_ids(options, rules);
}

batch::Encoding GptKind::encoding(const Job& job, const SetRequest& set, const Record& record) const {
  // A partial sample is filled up with the pad id, which may be -1.
  return keeps_partial_sample(job, set) ? batch::Encoding::kInt32 : batch::narrowest_encoding(record);
}

std::vector<batch::CompactBatch> GptKind::gather_step(const batch::OpenedSet& set,
                                                      const batch::RankView& view,
                                                      const batch::Step& step) const {
  std::vector<batch::CompactBatch> batches;
  batches.reserve(step.microbatches);
  for (std::int64_t microbatch = 0; microbatch < step.microbatches; ++microbatch)
    batches.push_back(gather_microbatch(set, view, step, microbatch));
  return batches;
}

batch::CompactBatch GptKind::gather_microbatch(const batch::OpenedSet& set, const batch::RankView& view,
                                               const batch::Step& step, std::int64_t microbatch) const {
  batch::CompactBatch compact =
      batch::read_gpt_rows(set, view, step.first_sample + view.rows.first_of(microbatch), view.rows.count);
  compact.batch.step = step.number;
  compact.batch.microbatch = microbatch;
  compact.batch.microbatches = step.microbatches;
  return compact;
}

batch::CompactBatch GptKind::gather_sample(const batch::OpenedSet& set, const batch::RankView& view,
                                           std::int64_t sample) const {
  return batch::read_gpt_rows(set, view, sample, 1);
}

std::vector<batch::Extent> GptKind::extents_of(const batch::OpenedSet& set, std::int64_t sample) const {
  batch::GptSampleCursor cursor(set);
  cursor.seek(sample);
  return {cursor.extents().begin(), cursor.extents().end()};
}

std::vector<std::int32_t> GptKind::lengths_of_step(const batch::OpenedSet&, const batch::RankView&,
                                                   const batch::Step&) const {
  throw UsageError("lengths need --sft or --use-varlen-dataset");
}

}  // namespace dcp::index
