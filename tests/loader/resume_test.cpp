#include <thread>

#include "loader/loader_fixture.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;

class ResumeTest : public LoaderTest {
 protected:
  LoaderState state_after(int steps) const {
    Loader loader(options_);
    for (int step = 0; step < steps; ++step) loader.next_step();
    return loader.state();
  }

  static Values rest_of(Loader& loader) {
    Values values;
    while (const std::optional<Batch> batch = loader.next_batch()) append(values, *batch);
    return values;
  }

  // Loads `state` with options that `change` has altered.
  auto loading(const LoaderState& state, const std::function<void(DataOptions&)>& change) const {
    LoaderOptions options = options_;
    change(options.data);
    return [=] { Loader(options).load_state(state); };
  }

  static constexpr int kStepValues = 16 * 24 * 4;
};

TEST_F(ResumeTest, TheStateIsTheSameOnEveryGridAndGoesOnInOrder) {
  const Values whole = read_all(options_);
  const LoaderState state = state_after(7);
  options_.micro_batch_size = 4;
  options_.num_workers = 5;
  Loader loader(options_);
  loader.next_batch();
  loader.load_state(state);
  EXPECT_EQ(loader.steps_left(), 23);
  EXPECT_EQ(loader.state(), state);
  EXPECT_EQ(rest_of(loader), Values(whole.begin() + 7 * kStepValues, whole.end()));
  options_.grid = Grid::megatron({.tp = 2, .cp = 2, .dp = 2, .pp = 2});
  options_.rank = 13;
  EXPECT_EQ(state_after(7), state);
}

TEST_F(ResumeTest, SaysWhatWouldChangeTheOrder) {
  const LoaderState state = state_after(3);
  EXPECT_THAT(loading(state, [](DataOptions& data) { data.seed = 5; }),
              FailsWith("sample 48", "--seed was 1234 and is now 5"));
  EXPECT_THAT(loading(state, [](DataOptions& data) { data.seq_length = 12; }),
              FailsWith("--seq-length was 24"));
  EXPECT_THAT(loading(state, [](DataOptions& data) { data.split = "9,1"; }),
              FailsWith("the split was", "0.9"));
  EXPECT_THAT(loading(state, [](DataOptions& data) { data.data_path[0] = "2"; }), FailsWith("the blend"));
  EXPECT_THAT(loading(state, [](DataOptions& data) { data.train_iters = 300; }),
              FailsWith("a run of this length"));
  write_dataset(scratch_ / "b", 2, 1);  // The same lengths, and so the same .idx.
  Loader loader(options_);
  EXPECT_THAT([&] { loader.load_state(state); }, FailsWith("the datasets"));
  EXPECT_EQ(loader.next_step().at(0).step, 0);
}

TEST_F(ResumeTest, AcceptsWhatKeepsTheOrder) {
  options_.data.train_iters = 10;
  const Values whole = read_all(options_);
  const LoaderState state = state_after(3);
  for (const char* name : {"a.bin", "a.idx"})
    std::filesystem::copy(scratch_ / name, scratch_ / "moved_" + name);
  options_.data.data_path = {"0.75", scratch_ / "moved_a", "0.25", scratch_ / "b"};
  options_.data.train_iters = 12;  // Still within one epoch.
  Loader loader(options_);
  loader.load_state(state);
  Values rest = rest_of(loader);
  EXPECT_EQ(rest.size(), 9 * kStepValues);
  rest.resize(7 * kStepValues);
  EXPECT_EQ(rest, Values(whole.begin() + 3 * kStepValues, whole.end()));
}

TEST_F(ResumeTest, ANewPhaseMayHaveAnotherBlend) {
  options_.data.phase_transition_iterations = {10};
  const LoaderState early = state_after(9);
  const LoaderState at_end = state_after(11);
  EXPECT_EQ(std::get<std::int64_t>(at_end.at("consumed_samples")), 160);
  options_.data.data_path = {scratch_ / "b"};
  Loader loader(options_);
  EXPECT_THAT([&] { loader.load_state(early); }, FailsWith("the datasets"));
  loader.load_state(at_end);
  EXPECT_EQ(loader.steps_left(), 20);
  const Batch first = loader.next_step().at(0);
  EXPECT_EQ(first.step, 10);
  EXPECT_EQ(first.samples.at(0).number, 0);
  EXPECT_THAT(loading(loader.state(), [](DataOptions& data) { data.phase_transition_iterations = {9}; }),
              FailsWith("started at sample 160"));
}

TEST_F(ResumeTest, APhaseSaysWhenItWouldRepeatOrBeMissed) {
  options_.data.phase_transition_iterations = {10};
  const LoaderState at_end = state_after(10);
  int warnings = 0;
  options_.log = [&](LogLevel level, const std::string&) { warnings += level == LogLevel::kWarning ? 1 : 0; };
  Loader(options_).load_state(at_end);
  EXPECT_EQ(warnings, 1);
  options_.data.seed = 7;
  Loader(options_).load_state(at_end);
  EXPECT_EQ(warnings, 1);
  options_.consumed_samples = 159;
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith<UsageError>("sample 159", "sample 160"));
}

TEST_F(ResumeTest, ARankThatHasNotYetReadANewDatasetHasTheSameState) {
  options_.grid = Grid::megatron({.dp = 2});
  options_.num_workers = 0;
  const LoaderState old = state_after(0);
  write_dataset(scratch_ / "b", 3);
  options_.rank = 1;
  const Loader early(options_);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // File times are coarse.
  options_.rank = 0;
  EXPECT_NE(state_after(0), old);
  EXPECT_EQ(early.state(), state_after(0));
}

TEST_F(ResumeTest, SaysThatAStateIsAnotherSplits) {
  options_.data.split = "9,1";
  const LoaderState state = state_after(1);
  options_.split = Split::kValid;
  EXPECT_THAT([&] { Loader(options_).load_state(state); },
              FailsWith("of the train split", "the valid split"));
}

TEST_F(ResumeTest, RefusesWhatIsNoState) {
  LoaderState state = state_after(1);
  Loader loader(options_);
  state.erase("seed");
  EXPECT_THAT([&] { loader.load_state(state); }, FailsWith<UsageError>("\"seed\" is missing"));
  state["consumed_samples"] = -1;
  EXPECT_THAT([&] { loader.load_state(state); }, FailsWith<UsageError>("not -1"));
  state["version"] = 3;
  EXPECT_THAT([&] { loader.load_state(state); }, FailsWith("version 3", "Upgrade"));
}

TEST_F(ResumeTest, FollowsABatchSizeSchedule) {
  options_.data.train_iters.reset();
  options_.data.train_samples = 30;
  options_.data.global_batch_size = 2;
  const Values whole = read_all(options_);
  options_.data.global_batch_size = 0;
  options_.data.step_batch_size_schedule = "0:2, 120:4 0.3K:8";  // From samples 0, 5 and 12.
  Loader loader(options_);
  std::vector<std::int64_t> sizes;
  for (auto step = loader.next_step(); !step.empty(); step = loader.next_step())
    sizes.push_back(2 * std::ssize(step));
  EXPECT_THAT(sizes, ElementsAre(2, 2, 2, 4, 4, 8, 8));

  // Sizes that are already past need not suit the new grid.
  const LoaderState state = state_after(5);
  options_.micro_batch_size = 8;
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith<UsageError>("global batch size 2", "micro-batch size 8"));
  options_.consumed_samples = options_.samples_before(5);
  Loader later(options_);
  later.load_state(state);
  EXPECT_EQ(later.reader().first_step(), 5);
  EXPECT_EQ(rest_of(later), Values(whole.begin() + 14 * 24 * 4, whole.begin() + 30 * 24 * 4));
  for (const char* wrong : {"1K:2", "0:0", "0", "0:2 1:4", "0:x"}) {
    options_.data.step_batch_size_schedule = wrong;
    EXPECT_THAT([&] { Loader{options_}; }, FailsWith<UsageError>("--step-batch-size-schedule")) << wrong;
  }
}

}  // namespace
}  // namespace dcp::test
