#include "dcp/thd.h"

#include <gmock/gmock.h>

#include <numeric>

#include "dcp/error.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using Offsets = std::vector<std::int32_t>;

Offsets indices(const Offsets& offsets, int cp_size, int cp_rank, std::int64_t total) {
  Offsets found(total / std::max(cp_size, 1));
  thd_partitioned_indices({offsets, total, cp_size, cp_rank}, found.data());
  return found;
}

TEST(Thd, SplitsEachSequenceAndNotTheStream) {
  EXPECT_THAT(indices({0, 8, 12}, 2, 0, 12), ElementsAre(0, 1, 6, 7, 8, 11));
  EXPECT_THAT(indices({0, 8, 12}, 2, 1, 12), ElementsAre(2, 3, 4, 5, 9, 10));
  EXPECT_THAT(indices({0, 8, 16}, 2, 0, 16), ElementsAre(0, 1, 6, 7, 8, 9, 14, 15));
  EXPECT_THAT(indices({0, 1, 3}, 1, 0, 3), ElementsAre(0, 1, 2));
}

TEST(Thd, AcceptsRepeatedOffsetsAndRefusesWrongOnes) {
  EXPECT_EQ(indices({0, 0, 16, 16, 40, 40, 40}, 4, 1, 40), indices({0, 16, 40}, 4, 1, 40));
  for (const Offsets& wrong :
       {Offsets{0, 24, 16, 40}, {0, 18, 40}, {8, 40}, {0, 32}, {0, 48}, {0}, {0, -8, 40}})
    EXPECT_THROW(indices(wrong, 4, 1, 40), UsageError);
  EXPECT_THROW(indices({0, 40}, 4, 4, 40), UsageError);
  EXPECT_THROW(indices({0, 40}, 0, 0, 40), UsageError);
}

TEST(Thd, PartitionsTensorsOfAnyShape) {
  std::vector<std::uint8_t> whole(2 * 8 * 3);
  std::ranges::iota(whole, 0);
  std::vector<std::uint8_t> part(whole.size() / 4);
  const ThdTensor tensor{whole.data(), part.data(), 3, 2};
  thd_partition({Offsets{0, 0, 8}, 8, 4, 1}, {&tensor, 1});
  EXPECT_THAT(part, ElementsAre(3, 4, 5, 18, 19, 20, 27, 28, 29, 42, 43, 44));
}

}  // namespace
}  // namespace dcp::test
