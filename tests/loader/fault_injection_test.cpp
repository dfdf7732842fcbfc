// Injects a fault into each storage operation of a loader, one operation at a time.
#include "loader/loader_fixture.h"
#include "support/cpp/faulty_storage.h"

namespace dcp::test {
namespace {

class LoaderFaults : public LoaderTest {
 protected:
  LoaderFaults() {
    options_.data.global_batch_size = 4;
    options_.data.train_iters = 2;
    options_.num_workers = 0;
    expected_ = read_all(options_);
  }

  struct Tally {
    int faults = 0;
    int errors = 0;
  };

  // Each run must give the right batches or throw an Error.
  Tally read_with_each_fault(Fault fault, bool builds_cache, int stride = 1) const {
    for (Tally tally;; ++tally.faults) {
      SCOPED_TRACE(tally.faults * stride);
      if (builds_cache) remove_tree(options_.data.data_cache_path);
      const FaultyStorage storage(scratch_.root(), fault, std::int64_t{tally.faults} * stride);
      try {
        EXPECT_EQ(read_all(options_), expected_);
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr(scratch_.root()));
        ++tally.errors;
      }
      if (!storage.has_injected()) return tally;
    }
  }

  Values expected_;
};

TEST_F(LoaderFaults, AFailedOperationNeverChangesABatch) {
  options_.mmap_bin_files = false;
  const Tally tally = read_with_each_fault(Fault::kError, /*builds_cache=*/false);
  EXPECT_GT(tally.faults, 40);
  EXPECT_LT(tally.errors, tally.faults / 2);  // A failed open or read is tried again.
}

TEST_F(LoaderFaults, StorageThatStaysDownIsAnError) {
  EXPECT_GT(read_with_each_fault(Fault::kCrash, /*builds_cache=*/false).errors, 20);
}

TEST_F(LoaderFaults, AFlippedBitIsCaughtAndReadAgain) {
  const Tally tally = read_with_each_fault(Fault::kFlippedBit, /*builds_cache=*/false);
  EXPECT_GT(tally.faults, 8);
  EXPECT_EQ(tally.errors, 0);
}

TEST_F(LoaderFaults, AFailureWhileBuildingTheCacheNeverChangesABatch) {
  EXPECT_GT(read_with_each_fault(Fault::kLostReply, /*builds_cache=*/true, /*stride=*/5).errors, 10);
  EXPECT_EQ(read_all(options_), expected_);
}

}  // namespace
}  // namespace dcp::test
