// Seeded random data and options, for comparing two ways to the same batches.
#pragma once

#include <random>

#include "dcp/dataset_writer.h"
#include "dcp/loader.h"
#include "dcp/rerouter.h"
#include "support/cpp/scratch.h"

namespace dcp::test {

class RandomJob {
 public:
  explicit RandomJob(unsigned seed) : random_(seed) {
    options.data.data_path = {scratch_ / "plain"};
    options.data.data_cache_path = scratch_ / "cache";
    options.data.split = "1";
    options.data.train_iters = 3;
    options.data.seq_length =
        48 * (one_in(4) ? 100 : 1 + below(4));  // Some span several of the kernel's tiles.
    one_in(2) ? write<std::uint16_t>(DType::kUInt16, 65536) : write<std::int32_t>(DType::kInt32, 200'000);
  }

  int below(std::int64_t bound) { return static_cast<int>(random_() % bound); }
  bool one_in(int count) { return below(count) == 0; }

  void choose_gpt() {
    options.data.tokenizer.emplace();
    options.data.tokenizer->vocab_size = 200'000;
    options.data.tokenizer->eod_id = 1;
    options.data.tokenizer->pad_id = 2;
    options.reset_position_ids = one_in(2);
    options.eod_mask_loss = one_in(2);
    options.dataloader_inter_document_masking = one_in(3);
    choose_rows();
  }

  void choose_chats() {
    options.data.sft = true;
    options.data.data_path = {scratch_ / "d"};
  }

  void choose_padded_rows() {
    choose_documents();
    choose_rows();
  }

  void choose_packs(int dp, int cp, Scheduler scheduler) {
    choose_documents();
    options.sequence_packing_scheduler = scheduler;
    options.sequence_parallel = true;
    options.grid = Grid({{"tp", one_in(3) ? 2 : 1}, {"dp", dp}, {"cp", cp}});
    options.data.global_batch_size = dp * (4 + below(4));
    options.max_seqlen_per_dp_cp_rank =
        options.data.seq_length / (scheduler == Scheduler::kDefaultDynamicCp ? dp * cp : cp);
    if (scheduler == Scheduler::kDpBalanced) *options.max_seqlen_per_dp_cp_rank *= 2;
    if (one_in(3)) options.fixed_shape_sequences = 200;
    if (one_in(3)) options.cp_layout = CpLayout::kContiguous;
    if (one_in(3)) {
      options.pack_padding.alignment = 3;
      *options.max_seqlen_per_dp_cp_rank += 13;
    }
    if (scheduler == Scheduler::kDpBalanced && !options.fixed_shape_sequences && one_in(2))
      options.pack_padding.max_sequences = 3;
    options.whole_rows = one_in(6);
  }

  LoaderOptions options;

 private:
  template <typename Token>
  void write(DType dtype, int ids) {
    DatasetWriter tokens(scratch_ / "d", dtype);
    DatasetWriter mask(scratch_ / "d_loss_mask", DType::kUInt8);
    for (int document = 0; document < 60; ++document) {
      std::vector<Token> text(2 + below(one_in(3) ? options.data.seq_length : 12));
      std::vector<std::uint8_t> flags(text.size(), 1);
      for (Token& token : text) token = below(one_in(8) ? 3 : ids);
      if (!one_in(4)) std::fill_n(flags.begin(), below(std::ssize(flags)), 0);
      tokens.add_sequence<Token>(text);
      tokens.end_document();
      mask.add_sequence<std::uint8_t>(flags);
      mask.end_document();
    }
    tokens.finish();
    mask.finish();
    // Only --sft may read a dataset that has a mask.
    for (const std::string ending : {".bin", ".idx"})
      std::filesystem::create_symlink("d" + ending, scratch_ / ("plain" + ending));
  }

  void choose_documents() {
    if (one_in(2)) return choose_chats();
    options.data.use_varlen_dataset = true;
  }

  void choose_rows() {
    options.grid = Grid({{"pp", 1 + below(3)}, {"dp", 2}, {one_in(3) ? "sp" : "cp", 1 + below(3)}});
    options.rank = below(options.grid.world_size());
    options.micro_batch_size = 1 + below(3);
    options.data.global_batch_size = 4 * options.micro_batch_size;
  }

  std::mt19937 random_;
  Scratch scratch_;
};

// A step of a job's own samples, dealt unevenly to the ranks in the order in which its planner takes them.
class HeldSamples {
 public:
  HeldSamples(const LoaderOptions& options, std::int64_t step, RandomJob& random) {
    const BatchReader reader(options);
    const PackingOptions packing = options.packing().value_or(PackingOptions());
    const std::int64_t count = options.data.global_batch_size;
    const std::int64_t turns = packing.scheduler == Scheduler::kDpBalanced ? packing.dp : 1;
    for (std::int64_t i = 0; i < count; ++i)
      rows_.push_back(reader.read_sample(step * count + i % (count / turns) * turns + i / (count / turns)));
    for (int rank = 1; rank < packing.ranks(); ++rank) ends_.push_back(random.below(count + 1));
    std::ranges::sort(ends_);
    ends_.push_back(static_cast<int>(count));
  }

  std::vector<Sample> of(int rank) const {
    std::vector<Sample> samples;
    for (int i = ends_[rank]; i < ends_[rank + 1]; ++i) {
      const Batch& row = rows_[i];
      const auto length = std::ranges::count(row.padding_mask, false);
      samples.push_back({row.tokens.first(length), row.labels.first(length), row.loss_mask.first(length),
                         row.position_ids.first(length)});
    }
    return samples;
  }

 private:
  std::vector<Batch> rows_;
  std::vector<int> ends_ = {0};
};

}  // namespace dcp::test
