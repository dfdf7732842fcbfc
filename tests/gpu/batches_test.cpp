// Batches on the device equal those on the host.
#include "batch/expand.h"
#include "cuda/work.h"
#include "gpu/gpu_fixture.h"
#include "support/cpp/random_job.h"

namespace dcp::test {
namespace {

using Batches = GpuTest;

std::vector<BatchValues> read_on_host(const LoaderOptions& options) {
  std::vector<BatchValues> values;
  Loader loader(options);
  while (const std::optional<Batch> batch = loader.next_batch()) values.push_back(values_of(*batch));
  return values;
}

void expect_equal_batches(RandomJob& job, Consumer& consumer) {
  LoaderOptions options = job.options;
  options.num_workers = job.below(3);
  options.device = gpu::open_device(0);
  Loader loader(options);
  while (std::optional<Batch> batch = loader.next_batch(consumer.stream())) consumer.fetch(std::move(*batch));
  EXPECT_EQ(consumer.wait(), read_on_host(job.options));
}

TEST_F(Batches, OfGptSamplesAndPaddedRows) {
  Consumer consumer;
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    RandomJob job(seed);
    seed % 3 == 0 ? job.choose_padded_rows() : job.choose_gpt();
    expect_equal_batches(job, consumer);
  }
}

TEST_F(Batches, OfPacks) {
  Consumer consumer;
  for (unsigned seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    RandomJob job(seed);
    job.choose_packs(1 + job.below(3), 1 + job.below(2), kSchedulers[seed % 3]);
    job.options.rank = job.below(job.options.grid.world_size());
    expect_equal_batches(job, consumer);
  }
}

// Empty segments, tiny ones, and ones that end at or beside the edges of the kernel's stripes and tiles.
batch::CompactBatch random_segments(unsigned seed) {
  constexpr std::array kLengths = {0, 0, 1, 2, gpu::kStripeSlots - 1, gpu::kStripeSlots, gpu::kTileSlots};
  std::mt19937 random(seed);
  batch::CompactBatch compact;
  compact.fields.padding = true;
  compact.batch.rows = 1;
  for (unsigned i = 0; i <= seed || compact.batch.columns == 0; ++i) {
    const int length = kLengths[random() % kLengths.size()];
    const int padding = random() % 4 == 0 ? gpu::kStripeSlots - length % gpu::kStripeSlots : 0;
    compact.segments.push_back({static_cast<std::int64_t>(compact.token_bytes), length, padding});
    compact.token_bytes += (length + 1) * sizeof(std::uint16_t);
    compact.batch.columns += length + padding;
  }
  std::generate_n(compact.reserve<std::uint8_t>(compact.token_bytes), compact.token_bytes, random);
  return compact;
}

TEST_F(Batches, OfSegmentsOfAnyLengths) {
  Consumer consumer;
  const std::shared_ptr<Device> device = gpu::open_device(0);
  const batch::BatchPool pool;
  std::vector<batch::CompactBatch> step;
  std::vector<BatchValues> expected;
  for (unsigned seed = 0; seed < 40; ++seed) {
    step.push_back(random_segments(seed));
    expected.push_back(values_of(batch::expand(random_segments(seed), pool)));
  }
  for (Batch& batch : device->assemble(std::move(step))) {
    device->hand_over(batch, consumer.stream());
    consumer.fetch(std::move(batch));
  }
  EXPECT_EQ(consumer.wait(), expected);
}

TEST_F(Batches, AreNotReusedWhileASlowStreamMayReadThem) {
  Consumer first;
  Consumer second;
  RandomJob job(5);
  job.choose_packs(1, 1, Scheduler::kDpBalanced);
  job.options.data.train_iters = 30;
  const std::vector<BatchValues> expected = read_on_host(job.options);
  job.options.device = gpu::open_device(0);
  job.options.prefetch_batches = 1;
  Loader loader(job.options);
  // Some steps go to one stream, and some to both.
  std::vector<BatchValues> of_first;
  std::vector<BatchValues> of_second;
  first.stall();
  for (const BatchValues& values : expected) {
    const bool is_first = job.one_in(2);
    Consumer& consumer = is_first ? first : second;
    consumer.fetch(loader.next_batch(consumer.stream()).value_or(Batch()));
    (is_first ? of_first : of_second).push_back(values);
  }
  EXPECT_EQ(second.wait(), of_second);
  EXPECT_EQ(first.wait(), of_first);
}

TEST_F(Batches, OutliveTheirLoaderAndFollowAResume) {
  Consumer consumer;
  RandomJob job(2);
  job.choose_gpt();
  const std::vector<BatchValues> expected = values_of(BatchReader(job.options).read_step(1));
  std::vector<Batch> step;
  {
    LoaderOptions options = job.options;
    options.device = gpu::open_device(0);
    Loader loader(options);
    loader.next_step(consumer.stream());
    const LoaderState state = loader.state();
    loader.next_step(consumer.stream());
    loader.load_state(state);
    step = loader.next_step(consumer.stream());
  }
  for (Batch& batch : step) consumer.fetch(std::move(batch));
  EXPECT_EQ(consumer.wait(), expected);
}

TEST_F(Batches, CopyUnderAFifthOfTheirBytes) {
  RandomJob job(0);
  job.options.data.seq_length = 8192;
  job.choose_chats();
  job.options.data.global_batch_size = 600;
  job.options.sequence_packing_scheduler = Scheduler::kDpBalanced;
  job.options.device = gpu::open_device(0);
  Loader loader(job.options);
  while (loader.next_batch()) continue;
  EXPECT_LE(job.options.device->copied_bytes(), 28 * loader.stats().tokens / 5);
  EXPECT_GE(job.options.device->copied_bytes(), 4 * loader.stats().tokens);
}

TEST_F(Batches, RefuseADeviceThatIsNotThere) { EXPECT_THROW(gpu::open_device(999), UsageError); }

}  // namespace
}  // namespace dcp::test
