// Rerouting on the host, with threads for ranks.
#include "dcp/rerouter.h"

#include <numeric>

#include "support/cpp/reroute_check.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Group = std::shared_ptr<HostGroup>;
using Ids = std::vector<std::int64_t>;

RerouteOptions options_for(int cp, Route route = Route::kAllGather) {
  return {.packing = {.scheduler = Scheduler::kDpBalanced, .cp = cp, .max_seqlen_per_dp_cp_rank = 4096},
          .route = route};
}

std::vector<Batch> reroute(Rerouter& rerouter, const std::vector<Sample>& samples) {
  return rerouter.deliver(rerouter.prepare(samples));
}

TEST(Rerouter, GivesWhatDirectReadingGives) {
  for (unsigned seed = 0;
       const auto& [dp, cp] : {std::pair(1, 1), {2, 1}, {1, 2}, {3, 1}, {2, 2}, {2, 3}, {3, 2}, {1, 4}}) {
    for (int round = 0; round < 3; ++round) {
      expect_direct_batches(
          seed++, dp, cp, [](HostGroup&) { return nullptr; },
          [](Rerouter& rerouter, const Rerouter::PreparedStep& step) {
            return values_of(rerouter.deliver(step));
          });
    }
  }
}

TEST(Rerouter, KeepsEveryBitOfAUsersFieldsInTheFewestBytes) {
  struct Case {
    Ids tokens, labels;
    std::vector<float> mask;
    Ids positions;
    std::uint64_t bytes;
  };
  const std::int64_t wide = 1 << 30;
  const std::vector<Case> cases = {{{5, 6, 65535}, {6, 65535, 8}, {1, 1, 1}, {0, 1, 2}, 8},
                                   {{5, 6, 7}, {6, 7, 65536}, {1, 1, 1}, {0, 1, 2}, 16},
                                   {{5, 6, 7}, {6, 7, 8}, {0, 1, 0}, {0, 1, 2}, 16},
                                   {{5, 6, 7}, {-100, 7, -100}, {0, 1, 0}, {0, 1, 2}, 16},
                                   {{5, 6, 7}, {-100, 7, 8}, {0, 1, 0}, {0, 1, 2}, 48},
                                   {{5, 6, 7}, {-100, 7, 8}, {1, 1, 0}, {0, 1, 2}, 48},
                                   {{5, 6, 7}, {9, 7, 8}, {0, 1, 1}, {0, 1, 2}, 48},
                                   {{5, 6, 7}, {6, 7, -1}, {1, 1, 1}, {0, 1, 2}, 48},
                                   {{5, -100, 7}, {-100, 7, 8}, {0, 1, 1}, {0, 1, 2}, 48},
                                   {{5, wide, 7}, {wide, 7, 8}, {0, 1, 1}, {0, 1, 2}, 48},
                                   {{5, 6, 7}, {6, 7, 8}, {1, 0.5, 1}, {0, 1, 2}, 48},
                                   {{5, 6, 7}, {6, 7, 8}, {1, -0.0F, 1}, {0, 1, 2}, 48},
                                   {{5, 6, 7}, {6, 7, 8}, {1, 1, 1}, {0, 1, 0}, 48}};
  on_ranks(1, [&](const Group& group) {
    for (Case each : cases) {
      Rerouter rerouter(options_for(1), group);
      BatchValues got =
          values_of(reroute(rerouter, {{each.tokens, each.labels, each.mask, each.positions}}).at(0));
      Batch given;
      given.loss_mask = each.mask;
      EXPECT_EQ(got["tokens"], each.tokens);
      EXPECT_EQ(got["labels"], each.labels);
      EXPECT_EQ(got["position_ids"], each.positions);
      EXPECT_EQ(got["loss_mask bits"], values_of(given)["loss_mask bits"]);
      EXPECT_EQ(rerouter.stats().sent_bytes, each.bytes);
    }
  });
}

TEST(Rerouter, SlicesSamplesOfMixedKinds) {
  const Ids document = {10, 11, 12, 13};
  const std::vector<float> learnt = {0, 0, 1, 1};
  const Ids tokens = {20, 21, 22, 23, 24};
  const Ids labels = {90, 91, -100, 93, 94};
  for (const Route route : {Route::kAllGather, Route::kSendReceive}) {
    on_ranks(2, [&](const Group& group) {
      Rerouter rerouter(options_for(2, route), group);
      const bool is_first = group->rank() == 0;
      const Batch batch = reroute(rerouter, is_first ? std::vector<Sample>{{document}, {tokens, labels}}
                                                     : std::vector<Sample>{{document, {}, learnt}})
                              .at(0);
      EXPECT_THAT(batch.cu_seqlens_padded, ElementsAre(0, 4, 12, 16));
      EXPECT_THAT(batch.samples, ElementsAre(SampleId{0, 0}, SampleId{1, 0}, SampleId{2, 1}));
      EXPECT_EQ(batch.totals, (StepTotals{9, 11, 43}));
      EXPECT_EQ(batch.padded_totals, (LengthSums{16, 96}));
      EXPECT_EQ(values_of(batch)["tokens"],
                is_first ? Ids({10, 0, 20, 21, 0, 0, 10, 0}) : Ids({11, 12, 22, 23, 24, 0, 11, 12}));
      EXPECT_EQ(values_of(batch)["labels"],
                is_first ? Ids({11, 0, 90, 91, 0, 0, 11, 0}) : Ids({12, 13, -100, 93, 94, 0, 12, 13}));
      EXPECT_EQ(Ids(batch.loss_mask.begin(), batch.loss_mask.end()),
                is_first ? Ids({1, 0, 1, 1, 0, 0, 0, 0}) : Ids({1, 1, 0, 1, 1, 0, 1, 1}));
    });
  }
}

TEST(Rerouter, ReceivesOnlyItsSlicesOnTheSendReceiveRoute) {
  const Ids document(4001, 70'000);
  on_ranks(4, [&](const Group& group) {
    Rerouter rerouter(options_for(4, Route::kSendReceive), group);
    reroute(rerouter, std::vector<Sample>(group->rank() == 2 ? 1 : 0, {document}));
    EXPECT_EQ(rerouter.stats().received_bytes, 2 * 501 * 4);
    EXPECT_EQ(rerouter.stats().sent_bytes, group->rank() == 2 ? 8 * 501 * 4 : 0);
  });
}

TEST(Rerouter, OneRanksFaultIsEveryRanksErrorAndTheNextStepWorks) {
  const Ids good = {1, 2, 3};
  const Ids too_wide = {1, std::int64_t{1} << 40};
  const Ids too_long(20'000, 1);
  const std::vector<std::pair<Sample, const char*>> faults = {
      {{too_wide}, "step 0, rank 1: sample 1: the label of input 0 is 1099511627776"},
      {{good, too_wide}, "step 1, rank 1: sample 1: it has 3 tokens, but 2 labels"},
      {{std::span(good).first(1)}, "step 2, rank 1: sample 1: it has 1 tokens"},
      {{too_long}, "step 3: sample 3 has 19999 tokens"}};
  on_ranks(3, [&](const Group& group) {
    Rerouter rerouter(options_for(3), group);
    for (const auto& fault : faults) {
      const auto step = [&] { reroute(rerouter, {{good}, group->rank() == 1 ? fault.first : Sample{good}}); };
      EXPECT_THAT(step, ThrowsMessage<Error>(HasSubstr(fault.second)));
    }
    const auto step = [&] {
      group->rank() == 2 ? rerouter.fail(std::string(5000, '.') + "no disk") : void(reroute(rerouter, {}));
    };
    EXPECT_THAT(step, ThrowsMessage<Error>(HasSubstr("no disk")));
    EXPECT_TRUE(reroute(rerouter, {}).empty());
    EXPECT_EQ(reroute(rerouter, {{good}}).at(0).step, 6);
  });
}

TEST(Rerouter, RanksThatDisagreeAllSayOnWhat) {
  on_ranks(3, [](const Group& group) {
    RerouteOptions options = options_for(3);
    if (group->rank() == 2) options.packing.max_seqlen_per_dp_cp_rank = -1;
    EXPECT_THAT(
        [&] { Rerouter(options, group); },
        ThrowsMessage<UsageError>(HasSubstr(
            "rank 0 has --max-seqlen-per-dp-cp-rank 4096 and rank 2 has --max-seqlen-per-dp-cp-rank -1")));
    EXPECT_THAT([&] { Rerouter(options_for(2), group); },
                ThrowsMessage<UsageError>(HasSubstr("not the group's 3 ranks")));
  });
}

TEST(Rerouter, AfterALostPeerEveryCallFails) {
  on_ranks(3, [](const Group& group) {
    Rerouter rerouter(options_for(3), group);
    for (int call = 0; group->rank() != 1 && call < 2; ++call)
      EXPECT_THAT([&] { reroute(rerouter, {}); }, ThrowsMessage<Error>(HasSubstr("cannot go on")));
  });
}

TEST(FixedShapes, PadWithASequenceOfTheirOwnAndRepeatTheOffsets) {
  const Ids first(17, 7);
  const Ids second(22, 8);
  on_ranks(2, [&](const Group& group) {
    RerouteOptions options = options_for(2);
    options.packing.max_seqlen_per_dp_cp_rank = 24;
    options.fixed_shape_sequences = 3;
    Rerouter rerouter(options, group);
    const Batch batch = reroute(rerouter, {{group->rank() == 0 ? first : second}}).at(0);
    EXPECT_THAT(batch.cu_seqlens, ElementsAre(0, 16, 37, 37, 37));
    EXPECT_THAT(batch.cu_seqlens_padded, ElementsAre(0, 16, 40, 48, 48));
    EXPECT_EQ(batch.columns, 24);
    EXPECT_EQ(batch.max_seqlen, 48);
    EXPECT_THAT(batch.padding_mask.last(4), ::testing::Each(true));
    EXPECT_THAT(batch.loss_mask.last(4), ::testing::Each(0));
    const Sample tiny{std::span(first).first(2)};
    EXPECT_THAT([&] { reroute(rerouter, {tiny, tiny}); }, ThrowsMessage<Error>(HasSubstr("has 4 sequences")));
    options.packing.max_seqlen_per_dp_cp_rank = 25;
    EXPECT_THAT([&] { Rerouter(options, group); }, ThrowsMessage<UsageError>(HasSubstr("multiple of 2")));
  });
}

TEST(FixedShapes, ServeInterDocumentMasking) {
  RandomJob job(1);
  job.choose_gpt();
  job.options.dataloader_inter_document_masking = true;
  const Batch free = BatchReader(job.options).read_step(0).at(0);
  job.options.fixed_shape_sequences = 999;
  const Batch fixed = BatchReader(job.options).read_step(0).at(0);
  std::vector<std::int32_t> expected = free.cu_seqlens;
  expected.resize(1000, free.cu_seqlens.back());
  EXPECT_EQ(fixed.cu_seqlens, expected);
  EXPECT_EQ(fixed.max_seqlen, job.options.data.seq_length);
  job.options.dataloader_inter_document_masking = false;
  EXPECT_THROW(BatchReader{job.options}, UsageError);
}

}  // namespace
}  // namespace dcp::test
