// Variable-length samples: padded rows and packs.
#include <map>
#include <numeric>
#include <random>

#include "dcp/dataset_writer.h"
#include "dcp/index_cache.h"
#include "dcp/loader.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;
using Flags = std::vector<std::uint8_t>;

class DocumentsTest : public ::testing::Test {
 protected:
  DocumentsTest() {
    options_.data.data_path = {scratch_ / "d"};
    options_.data.data_cache_path = scratch_ / "cache";
    options_.data.split = "1";
    options_.data.sft = true;
    options_.data.seq_length = 8;
    options_.data.global_batch_size = 1;
    options_.data.train_iters = 1;
  }

  // Token i of document d is 1000 (d + 1) + i.
  void write(const std::vector<Flags>& documents) {
    DatasetWriter tokens(scratch_ / "d", DType::kInt32);
    for (std::int32_t first = 0; const Flags& flags : documents) {
      std::vector<std::int32_t> ids(flags.size());
      std::ranges::iota(ids, first += 1000);
      if (!ids.empty()) tokens.add_sequence<std::int32_t>(ids);
      tokens.end_document();
    }
    tokens.finish();
    write_mask(documents);
  }

  void write_mask(const std::vector<Flags>& documents) {
    DatasetWriter mask(scratch_ / "d_loss_mask", DType::kUInt8);
    for (const Flags& flags : documents) {
      if (!flags.empty()) mask.add_sequence<std::uint8_t>(flags);
      mask.end_document();
    }
    mask.finish();
  }

  // Each sample of one epoch, as its first token and its length.
  std::vector<std::pair<std::int64_t, std::int64_t>> samples() const {
    const BatchReader reader(options_);
    std::vector<std::pair<std::int64_t, std::int64_t>> found;
    for (std::int64_t i = 0; i < reader.sample_count(); ++i) {
      const Batch batch = reader.read_sample(i);
      found.emplace_back(batch.tokens[0], std::ranges::count(batch.padding_mask, false));
    }
    return found;
  }

  Batch first_batch(int rank = 0) {
    options_.rank = rank;
    return BatchReader(options_).read_step(0).at(0);
  }

  void check_packed_step(const std::vector<Flags>& documents);

  Scratch scratch_;
  LoaderOptions options_;
};

TEST_F(DocumentsTest, TwoAnswerTokensAndEosAreThreeLabels) {
  write({{0, 0, 1, 1, 1}});
  const Batch row = first_batch();
  EXPECT_THAT(row.tokens, ElementsAre(1000, 1001, 1002, 1003, 0, 0, 0, 0));
  EXPECT_THAT(row.labels, ElementsAre(1001, 1002, 1003, 1004, 0, 0, 0, 0));
  EXPECT_THAT(row.loss_mask, ElementsAre(0, 1, 1, 1, 0, 0, 0, 0));
  EXPECT_THAT(row.padding_mask, ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_EQ(row.totals, (StepTotals{3, 4, 16}));
  options_.sequence_packing_scheduler = Scheduler::kDpBalanced;
  EXPECT_THAT(first_batch().loss_mask, ElementsAre(0, 1, 1, 1));
  options_.data.sft = false;
  options_.data.use_varlen_dataset = true;
  options_.data.data_cache_path += "2";
  EXPECT_THAT([&] { first_batch(); }, FailsWith("loss mask", "--sft"));
  std::filesystem::remove(options_.data.data_path.front() + "_loss_mask.idx");
  EXPECT_THAT(first_batch().loss_mask, ElementsAre(1, 1, 1, 1));
}

TEST_F(DocumentsTest, OverflowFollowsItsPolicyAndIsCounted) {
  Flags late(20, 0);
  late[19] = 1;
  write({Flags(9, 1), Flags(12, 1), {}, {1}, {1, 0, 0}, late});
  const auto counts = [&] {
    return prepare_cache(options_.cache_options()).sets.at(0).sources.at(0).documents;
  };
  using ::testing::Pair;
  EXPECT_THAT(counts, FailsWith("document 1 has 12 tokens", "--overflow"));
  options_.data.overflow = Overflow::kDrop;
  EXPECT_THAT(samples(), UnorderedElementsAre(Pair(1000, 8)));
  EXPECT_EQ(counts(), (DocumentCounts{2, 30, 3}));
  options_.data.overflow = Overflow::kTruncate;
  EXPECT_THAT(samples(), UnorderedElementsAre(Pair(1000, 8), Pair(2000, 8)));
  EXPECT_EQ(counts(), (DocumentCounts{2, 14, 4}));
  options_.data.overflow = Overflow::kSplit;
  EXPECT_THAT(samples(), UnorderedElementsAre(Pair(1000, 8), Pair(2000, 8), Pair(2008, 3), Pair(6016, 3)));
  EXPECT_EQ(counts(), (DocumentCounts{2, 0, 5}));
}

TEST_F(DocumentsTest, AMissingOrMismatchedMaskIsRefusedAndANewOneIsNoticed) {
  write({{0, 1, 1}, {0, 1}});
  options_.data.global_batch_size = 2;
  EXPECT_EQ(first_batch().totals, (StepTotals{3, 3, 5}));
  write_mask({{0, 0, 1}, {0, 1}});
  std::filesystem::last_write_time(scratch_ / "d_loss_mask.bin", {});  // Clocks are coarser than this test.
  EXPECT_EQ(first_batch().totals, (StepTotals{2, 3, 5}));
  write_mask({{0, 1}, {0, 1, 1}});
  EXPECT_THAT([&] { first_batch(); }, FailsWith("d_loss_mask", "other lengths"));
  write_mask({{0, 2, 1}, {0, 1}});
  EXPECT_THAT([&] { first_batch(); }, FailsWith("neither 0 nor 1"));
  std::filesystem::remove(scratch_ / "d_loss_mask.bin");
  EXPECT_THAT([&] { first_batch(); }, FailsWith("d_loss_mask.bin", "--sft needs"));
}

TEST_F(DocumentsTest, SplitsShareNoDocumentAndEachEpochHasAllOnce) {
  write(std::vector<Flags>(10, Flags(3, 1)));
  options_.data.split = "7,3";
  options_.data.train_iters = 20;
  const auto train = samples();
  ASSERT_EQ(train.size(), 21);
  for (auto epoch = train.begin(); epoch != train.end(); epoch += 7) {
    EXPECT_EQ(std::set(epoch, epoch + 7).size(), 7);
    EXPECT_EQ(std::max_element(epoch, epoch + 7)->first, 7000);
  }
  EXPECT_FALSE(std::equal(train.begin(), train.begin() + 7, train.begin() + 7));

  Loader loader(options_);
  loader.next_step();
  options_.data.train_iters = 50;  // More epochs leave the first ones as they are.
  Loader longer(options_);
  longer.load_state(loader.state());
  EXPECT_EQ(longer.next_step().at(0).tokens[0], train[1].first);

  options_.split = Split::kValid;
  EXPECT_THAT(samples(), Each(::testing::Key(::testing::Gt(7000))));
}

TEST_F(DocumentsTest, EachSequenceIsSplitAndNotTheStream) {
  write({Flags(9, 1), Flags(9, 1)});
  options_.data.global_batch_size = 2;
  options_.grid = Grid::megatron({.cp = 2});
  options_.sequence_packing_scheduler = Scheduler::kDpBalanced;
  options_.max_seqlen_per_dp_cp_rank = 8;
  EXPECT_THAT(first_batch(0).position_ids, ElementsAre(0, 1, 6, 7, 0, 1, 6, 7));
  EXPECT_THAT(first_batch(1).position_ids, ElementsAre(2, 3, 4, 5, 2, 3, 4, 5));
  options_.max_seqlen_per_dp_cp_rank = 3;
  EXPECT_THAT([&] { first_batch(); }, FailsWith<UsageError>("at most 4", "--seq-length 8"));
}

TEST_F(DocumentsTest, RealAndPaddedOffsetsAreBothGiven) {
  write({Flags(699, 1)});
  options_.data.seq_length = 1024;
  options_.grid = Grid::megatron({.cp = 4});
  options_.sequence_packing_scheduler = Scheduler::kDpBalanced;
  const Batch batch = first_batch(0);
  EXPECT_THAT(batch.cu_seqlens, ElementsAre(0, 698));
  EXPECT_THAT(batch.cu_seqlens_padded, ElementsAre(0, 704));
  EXPECT_EQ(batch.max_seqlen, 704);
  EXPECT_EQ(batch.columns, 176);
  EXPECT_EQ(std::ranges::count(batch.padding_mask, true), 6);
}

TEST_F(DocumentsTest, ADummySequenceAlignsThePack) {
  write({Flags(6, 1), Flags(6, 1)});
  options_.data.global_batch_size = 2;
  options_.sequence_packing_scheduler = Scheduler::kDpBalanced;
  options_.max_seqlen_per_dp_cp_rank = 20;
  options_.pack_padding.alignment = 3;  // With the 2 that zigzag needs, that is 6.
  Batch batch = first_batch();
  EXPECT_THAT(batch.cu_seqlens, ElementsAre(0, 5, 10, 12));
  EXPECT_THAT(batch.cu_seqlens_padded, ElementsAre(0, 5, 10, 12));
  EXPECT_THAT(batch.padding_mask.last(3), ElementsAre(false, true, true));
  EXPECT_THAT(batch.loss_mask.last(3), ElementsAre(1, 0, 0));
  EXPECT_EQ(batch.totals, (StepTotals{10, 10, 50}));

  options_.pack_padding = {.to_max = true, .max_sequences = 4};
  batch = first_batch();
  EXPECT_THAT(batch.cu_seqlens, ElementsAre(0, 5, 10, 10, 10));
  EXPECT_THAT(batch.cu_seqlens_padded, ElementsAre(0, 5, 10, 20, 20));
  EXPECT_EQ(batch.max_seqlen, 20);
  options_.pack_padding.max_sequences = 2;
  EXPECT_EQ(first_batch().microbatches, 2);
  options_.fixed_shape_sequences = 4;
  EXPECT_THAT([&] { first_batch(); }, FailsWith<UsageError>("either --fixed-shape-sequences"));

  options_.fixed_shape_sequences = options_.max_seqlen_per_dp_cp_rank = std::nullopt;
  options_.pack_padding = {.mxfp8 = true};
  EXPECT_EQ(first_batch().columns, 32);
}

TEST_F(DocumentsTest, TheContiguousLayoutCutsTheWholePackOrRow) {
  write({Flags(8, 1), Flags(8, 1), Flags(8, 1)});
  options_.data.global_batch_size = 3;
  options_.grid = Grid::megatron({.cp = 2});
  options_.cp_layout = CpLayout::kContiguous;
  EXPECT_THAT(first_batch(1).position_ids, ElementsAre(4, 5, 6, 7));
  options_.sequence_packing_scheduler = Scheduler::kDpBalanced;
  options_.max_seqlen_per_dp_cp_rank = 12;
  EXPECT_THAT(first_batch(0).position_ids, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3));
  EXPECT_THAT(first_batch(1).position_ids, ElementsAre(4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(first_batch(1).samples.size(), 3);
}

TEST_F(DocumentsTest, AStateResumesUnderAnotherPaddingAndLayout) {
  write(std::vector<Flags>(10, Flags(4, 1)));
  options_.data.train_iters = 2;
  options_.sequence_packing_scheduler = Scheduler::kDpBalanced;
  Loader loader(options_);
  loader.next_step();
  options_.pack_padding.alignment = 16;
  options_.cp_layout = CpLayout::kContiguous;
  Loader padded(options_);
  padded.load_state(loader.state());
  EXPECT_EQ(padded.next_step().at(0).tokens[0], loader.next_step().at(0).tokens[0]);
}

// Over all ranks, every input of the step's documents appears once, with its own label, flag and position.
void DocumentsTest::check_packed_step(const std::vector<Flags>& documents) {
  std::map<std::int64_t, int> seen;
  std::vector<std::vector<Batch>> ranks;
  for (options_.rank = 0; options_.rank < options_.grid.world_size(); ++options_.rank) {
    ranks.push_back(BatchReader(options_).read_step(1));
  }
  StepTotals totals;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    ASSERT_EQ(ranks[rank].size(), ranks[0].size());
    ASSERT_EQ(ranks[rank].size() % options_.microbatch_multiple, 0);
    for (const Batch& batch : ranks[rank]) {
      ASSERT_EQ(batch.cu_seqlens_padded,
                ranks[rank - batch.local_cp_rank][batch.microbatch].cu_seqlens_padded);
      if (options_.sequence_packing_scheduler) {
        ASSERT_EQ(batch.columns * batch.local_cp_size, batch.cu_seqlens_padded.back());
        ASSERT_EQ(batch.columns % options_.pack_padding.alignment.value_or(1), 0);
        ASSERT_LE(batch.columns, options_.max_seqlen_per_dp_cp_rank);
      }
      for (std::size_t i = 0; i < batch.tokens.size(); ++i) {
        const std::int64_t token = batch.tokens[i];
        if (batch.padding_mask[i]) {
          ASSERT_TRUE(token == 0 && batch.labels[i] == 0 && batch.loss_mask[i] == 0);
          continue;
        }
        ASSERT_EQ(++seen[token], 1);
        ASSERT_EQ(batch.labels[i], token + 1);
        ASSERT_EQ(batch.position_ids[i], token % 1000);
        ASSERT_EQ(batch.loss_mask[i], documents[token / 1000 - 1].at(token % 1000 + 1));
        totals.supervised_tokens += batch.loss_mask[i] != 0 ? 1 : 0;
        totals.length_sum += 1;
        totals.squared_length_sum += 2 * batch.position_ids[i] + 1;
      }
    }
  }
  for (const auto& [token, count] : seen) {
    ASSERT_TRUE(seen.contains(token / 1000 * 1000 + std::ssize(documents[token / 1000 - 1]) - 2));
  }
  for (const std::vector<Batch>& step : ranks) EXPECT_EQ(step.back().totals, totals);
}

TEST_F(DocumentsTest, AnyGridAndSchedulerGivesEachTokenOnce) {
  std::mt19937 random(1);
  std::vector<Flags> documents(1500);
  for (Flags& flags : documents) {
    flags.resize(2 + random() % (random() % 4 == 0 ? 96 : 12));
    std::ranges::generate(flags, [&] { return random() % 2; });
    flags.back() = 1;
  }
  write(documents);
  options_.data.seq_length = 96;
  options_.data.train_iters = 2;
  options_.data.global_batch_size = 24;
  for (const auto& [dp, cp] : {std::pair(1, 1), {2, 2}, {3, 2}, {1, 4}, {6, 1}, {2, 8}}) {
    options_.grid = Grid::megatron({.cp = cp, .dp = dp});
    for (const auto scheduler : {std::optional<Scheduler>(),
                                 {Scheduler::kDpBalanced},
                                 {Scheduler::kBestFit},
                                 {Scheduler::kDefaultDynamicCp}}) {
      SCOPED_TRACE(options_.grid.to_string() + " " + std::string(scheduler ? name_of(*scheduler) : "rows"));
      options_.sequence_packing_scheduler = scheduler;
      options_.max_seqlen_per_dp_cp_rank =
          96 / (scheduler == Scheduler::kDefaultDynamicCp ? dp * cp : cp) + random() % 9;
      options_.micro_batch_size = scheduler == Scheduler::kBestFit ? 1 : 2;
      options_.microbatch_multiple = scheduler ? 1 + static_cast<int>(random() % 2) : 1;
      options_.cp_layout = CpLayout::kZigzag;
      options_.pack_padding = {};
      check_packed_step(documents);
      options_.cp_layout = CpLayout::kContiguous;
      options_.pack_padding.alignment = 10;
      *options_.max_seqlen_per_dp_cp_rank += 9;
      check_packed_step(documents);
    }
  }
}

TEST_F(DocumentsTest, OptionsThatDoNotGoTogetherAreRefused) {
  write({Flags(4, 1)});
  options_.eod_mask_loss = true;
  EXPECT_THAT([&] { first_batch(); }, FailsWith<UsageError>("--eod-mask-loss"));
  options_.data.sft = false;
  options_.sequence_packing_scheduler = Scheduler::kBestFit;
  EXPECT_THAT([&] { first_batch(); }, FailsWith<UsageError>("needs --sft"));
}

}  // namespace
}  // namespace dcp::test
