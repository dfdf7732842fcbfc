#include "dcp/grid.h"

#include "support/cpp/scratch.h"

namespace dcp {
namespace {

using test::FailsWith;
using ::testing::ElementsAre;

std::string data_ranks(const Grid& grid) {
  std::string ranks;
  for (int rank = 0; rank < grid.world_size(); ++rank) ranks += std::to_string(grid.place_of(rank).dp);
  return ranks;
}

TEST(Grid, PlacesRanksAsEachFrameworkDoes) {
  EXPECT_EQ(data_ranks(Grid::megatron({.tp = 2, .cp = 2, .dp = 2})), "00001111");
  EXPECT_EQ(data_ranks(Grid::megatron({.tp = 2, .ep = 4, .dp = 2, .pp = 2})), "00110011");
  EXPECT_EQ(data_ranks(Grid::megatron({.tp = 2, .dp = 2, .pp = 2, .use_tp_pp_dp_mapping = true})),
            "00001111");
  EXPECT_EQ(data_ranks(Grid::torchtitan({.dp_replicate = 2, .tp = 2}, 8)), "00112233");
  EXPECT_EQ(data_ranks(Grid({{"dp", 2}, {"sp", 4}})), "00001111");
  EXPECT_EQ(data_ranks(Grid::paddle({.dp = 2, .mp = 2, .sharding = 2})), "00112233");
  EXPECT_EQ(data_ranks(Grid::paddle({.dp = 2, .mp = 2, .sharding = 2, .hybrid_4d = true})), "01012323");
  EXPECT_EQ(data_ranks(Grid()), "0");
}

TEST(Grid, PlacesWeightShardsAsEachReleaseDoes) {
  using enum MegatronVersion;
  EXPECT_EQ(data_ranks(Grid::megatron({.tp = 2, .dp = 2, .weight_shards = 4})), "00112233");
  EXPECT_EQ(data_ranks(Grid::megatron({.cp = 2, .dp = 2, .weight_shards = 2, .version = k0_19})), "01012323");
  EXPECT_EQ(data_ranks(Grid::megatron({.cp = 2, .dp = 2, .weight_shards = 2, .version = k0_20})), "00112233");
  EXPECT_EQ(Grid::megatron({.tp = 2, .cp = 2, .weight_shards = 2}), Grid::megatron({.tp = 2, .cp = 2}));
  const Grid sliced = Grid::megatron({.cp = 2, .weight_shards = 4, .sequence_shards = 2});
  EXPECT_EQ(data_ranks(sliced), "00110011");
  EXPECT_THAT(sliced.peers(6, {"cp"}), ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(sliced.slices_of(6, 16), ElementsAre(Slice{4, 2}, Slice{10, 2}));
}

TEST(Grid, RefusesShardsThatMegatronRefuses) {
  const auto making = [](MegatronSizes sizes) { return [=] { Grid::megatron(sizes); }; };
  EXPECT_THAT(making({.cp = 2, .weight_shards = 2}), FailsWith("--megatron-version"));
  EXPECT_THAT(making({.tp = 2, .weight_shards = 3}), FailsWith("positive multiple"));
  EXPECT_THAT(making({.weight_shards = 0}), FailsWith("positive multiple"));
  EXPECT_THAT(making({.sequence_shards = 0}), FailsWith("positive multiple"));
  EXPECT_THAT(making({.weight_shards = 3, .sequence_shards = 2}), FailsWith("must divide"));
  EXPECT_THAT(making({.tp = 2, .weight_shards = 4, .sequence_shards = 2}), FailsWith("--sequence-parallel"));
  EXPECT_THAT(making({.use_tp_pp_dp_mapping = true, .weight_shards = 2, .sequence_shards = 2}),
              FailsWith("--use-tp-pp-dp-mapping"));
  EXPECT_THAT(making({.weight_shards = 2, .sequence_shards = 2, .version = MegatronVersion::k0_19}),
              FailsWith("0.20 or later"));
}

TEST(Grid, NamesPeers) {
  const Grid grid = Grid::megatron({.tp = 2, .cp = 2, .dp = 2, .pp = 2});
  EXPECT_EQ(grid.place_of(13), (GridPlace{.dp = 1, .cp = 0, .tp = 1, .pp = 1}));
  EXPECT_THAT(grid.peers(13, {"tp"}), ElementsAre(12, 13));
  EXPECT_THAT(grid.peers(13, {"pp"}), ElementsAre(5, 13));
  EXPECT_THAT(grid.peers(13, {"dp", "cp"}), ElementsAre(9, 11, 13, 15));
  const Grid mesh({{"replicate", 2}, {"shard", 2}, {"tp", 2}});
  EXPECT_THAT(mesh.peers(3, {"shard"}), ElementsAre(1, 3));
  EXPECT_THAT(mesh.peers(3, {"dp"}), ElementsAre(1, 3, 5, 7));
}

TEST(Grid, SlicesHeadAndTailOrContiguously) {
  EXPECT_THAT(Grid({{"cp", 2}}).slices_of(0, 8), ElementsAre(Slice{0, 2}, Slice{6, 2}));
  EXPECT_THAT(Grid({{"cp", 2}}).slices_of(1, 8), ElementsAre(Slice{2, 2}, Slice{4, 2}));
  EXPECT_THAT(Grid({{"dp", 2}, {"sp", 2}}).slices_of(3, 6), ElementsAre(Slice{3, 3}));
  EXPECT_THAT(Grid().slices_of(0, 7), ElementsAre(Slice{0, 7}));
}

TEST(Grid, RefusesWithTheNumbers) {
  EXPECT_THAT([] { Grid({{"dp", 8}}).place_of(8); }, FailsWith<UsageError>("--rank 8", "dp 8"));
  EXPECT_THAT([] { Grid({{"cp", 2}}).slices_of(0, 6); },
              FailsWith<UsageError>("6", "2 x --context-parallel-size 2"));
  EXPECT_THAT([] { Grid({{"sp", 4}}).slices_of(0, 6); }, FailsWith<UsageError>("6", "size 4"));
  EXPECT_THAT([] { Grid::megatron({.ep = 3, .dp = 4}); }, FailsWith<UsageError>("size 3", "4 ranks"));
  EXPECT_THAT([] { Grid({{"ep", 2}}); }, FailsWith<UsageError>("\"ep\"", "dp_shard"));
  EXPECT_THAT([] { Grid({{"dp", 0}}); }, FailsWith<UsageError>("dp 0"));
  EXPECT_THAT([] { Grid({{"dp", 2}, {"dp", 2}}); }, FailsWith<UsageError>("twice"));
  EXPECT_THAT([] { Grid({{"cp", 2}, {"sp", 2}}); }, FailsWith<UsageError>("two axes"));
  EXPECT_THAT([] { Grid({{"dp", 1 << 30}, {"tp", 1 << 30}}); }, FailsWith<UsageError>("limit"));
}

}  // namespace
}  // namespace dcp
