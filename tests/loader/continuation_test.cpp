// Every token has an id of its own, so the batches alone show what was read how often.

#include <algorithm>
#include <filesystem>
#include <format>
#include <ranges>

#include "continuation/history.h"
#include "continuation/state.h"
#include "dcp/index_cache.h"
#include "dcp/loss_mask.h"
#include "loader/loader_fixture.h"

namespace dcp::test {
namespace {

constexpr std::int64_t kIdsPerSource = 100'000;

template <typename T>
T value_of(const std::optional<T>& optional) {
  if (!optional) throw std::logic_error("a value that the test needs is missing");
  return *optional;
}

// Source s has the ids from (s + 1) * kIdsPerSource on.
struct NumberedSource {
  std::string prefix;
  std::int64_t first_id = 0;
  std::vector<std::int64_t> document_ends;

  std::int64_t tokens() const { return document_ends.back(); }
  std::int64_t document_of(std::int64_t id) const {
    return std::ranges::upper_bound(document_ends, id - first_id) - document_ends.begin();
  }
};

NumberedSource write_numbered(const std::string& prefix, int number, int documents, int longest,
                              bool has_mask) {
  std::mt19937 random(number + 100 * documents);
  NumberedSource source = {prefix, (number + 1) * kIdsPerSource, {}};
  DatasetWriter writer(prefix, DType::kInt32);
  std::optional<DatasetWriter> mask;
  if (has_mask) mask.emplace(loss_mask_prefix(prefix), DType::kUInt8);
  std::int64_t end = 0;
  for (int document = 0; document < documents; ++document) {
    std::vector<std::int32_t> tokens(document == 0 ? 3 : random() % (longest + 1));
    std::ranges::iota(tokens, static_cast<std::int32_t>(source.first_id + end));
    source.document_ends.push_back(end += std::ssize(tokens));
    writer.add_sequence<std::int32_t>(tokens);
    writer.end_document();
    if (!mask) continue;
    mask->add_sequence<std::uint8_t>(std::vector<std::uint8_t>(tokens.size(), 1));
    mask->end_document();
  }
  if (mask) mask->finish();
  writer.finish();
  return source;
}

// The inputs of each sample of the next step of all the loaders, by the sample's number.
using Samples = std::map<std::int64_t, Values>;

Samples next_samples(std::span<Loader> ranks) {
  Samples samples;
  for (Loader& loader : ranks) {
    for (const Batch& batch : loader.next_step()) {
      for (std::size_t i = 0; i < batch.tokens.size(); ++i) {
        if (!batch.padding_mask.empty() && batch.padding_mask[i]) continue;
        // A pack's samples are all put under its first.
        samples[batch.samples.at(i / batch.columns).number].push_back(batch.tokens[i]);
      }
    }
  }
  return samples;
}

// How often each token of one source has been an input.
class ReadCounts {
 public:
  ReadCounts(const NumberedSource& source, bool has_whole_documents)
      : first_id_(source.first_id), counts_(source.tokens()), is_input_(source.tokens(), true) {
    // The last token of a variable-length sample is only a label.
    for (const std::int64_t end : source.document_ends) is_input_[end - 1] = !has_whole_documents;
    for (const bool is_input : is_input_) tokens_by_count_[0] += is_input ? 1 : 0;
  }

  // Returns whether no token had been read less often.
  bool add(std::int64_t id) {
    int& count = counts_.at(id - first_id_);
    const bool was_least = count == least() && is_input_[id - first_id_];
    if (--tokens_by_count_[count] == 0) tokens_by_count_.erase(count);
    ++tokens_by_count_[++count];
    ++seen_;
    return was_least;
  }

  int least() const { return tokens_by_count_.begin()->first; }
  std::int64_t least_read_tokens() const { return tokens_by_count_.begin()->second; }
  std::int64_t seen() const { return seen_; }

 private:
  std::int64_t first_id_;
  std::vector<int> counts_;
  std::vector<bool> is_input_;
  std::map<int, std::int64_t> tokens_by_count_;
  std::int64_t seen_ = 0;
};

enum class RunKind { kGpt, kGptByEpoch, kRows, kChats, kPacks };

// A run that changes at random, and is stopped and resumed on other grids in between.
class ChangingRun {
 public:
  ChangingRun(RunKind kind, unsigned seed) : kind_(kind), random_(seed) {
    for (int i = 0; i < 4; ++i) {
      // The last source is smaller than a sample.
      const int documents = i == 3 ? 2 : pick(5, 60);
      sources_.push_back(write_numbered(scratch_ / std::format("source{}", i), i, documents,
                                        i == 3 ? 4 : pick(10, 70), kind == RunKind::kChats));
      counts_.emplace_back(sources_.back(), !is_gpt());
    }
    DataOptions& data = options_.data;
    data.data_cache_path = scratch_ / "cache";
    data.builder_threads = 1;
    data.split = "1";
    data.epoch_by_epoch = kind == RunKind::kGptByEpoch;
    data.sft = kind == RunKind::kChats;
    data.use_varlen_dataset = kind == RunKind::kRows || kind == RunKind::kPacks;
    if (!is_gpt()) data.overflow = Overflow::kSplit;
    if (kind == RunKind::kPacks) options_.sequence_packing_scheduler = Scheduler::kBestFit;
    options_.num_workers = 0;
    change_blend();
    change_length();
    change_batch_size();
    data.train_iters = pick(20, 60);
  }

  void run(int changes) {
    for (int change = 0; change <= changes && !::testing::Test::HasFailure(); ++change) {
      SCOPED_TRACE(std::format("after {} changes", change));
      read(pick(change == 0 ? 1 : 0, 9), true);
      read(pick(0, 9), pick(0, 1) == 0);
      if (pick(0, 1) == 0) change_blend();
      if (pick(0, 1) == 0) change_length();
      if (pick(0, 2) == 0) change_batch_size();
      if (pick(0, 3) == 0) ++options_.data.seed;
      options_.data.train_iters = std::max(value_of(options_.data.train_iters) + 1, step_ + pick(20, 40));
      has_changed_ = true;
    }
  }

 private:
  bool is_gpt() const { return kind_ == RunKind::kGpt || kind_ == RunKind::kGptByEpoch; }
  int pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  void change_length() { options_.data.seq_length = pick(0, 1) == 0 ? 4 << pick(0, 3) : pick(3, 40); }
  void change_batch_size() { options_.data.global_batch_size = 2 * pick(1, 4); }

  void change_blend() {
    listed_ = {0, 1, 2, 3};
    for (int i = 3; i > 0; --i) std::swap(listed_[i], listed_[pick(0, i)]);
    listed_.resize(pick(1, 4));
    options_.data.data_path.clear();
    for (const int source : listed_) {
      if (listed_.size() > 1) options_.data.data_path.push_back(std::to_string(pick(1, 9)));
      options_.data.data_path.push_back(sources_[source].prefix);
    }
    options_.data.mid_level_dataset_surplus = 0.5;  // Megatron's own blend may overdraw a source with less.
  }

  std::vector<Loader> open(bool continues) {
    LoaderOptions options = options_;
    options.grid = Grid::megatron({.dp = pick(1, 2)});
    if (continues) options.data.continue_from = state_;
    std::vector<Loader> ranks;
    for (options.rank = 0; options.rank < options.grid.world_size(); ++options.rank) {
      ranks.emplace_back(options);
      if (!continues) ranks.back().load_state(value_of(state_));
    }
    return ranks;
  }

  void read(int steps, bool continues) {
    std::vector<Loader> ranks = open(continues);
    ASSERT_EQ(ranks[0].reader().first_step(), step_);
    ASSERT_EQ(ranks[0].steps_left(), value_of(options_.data.train_iters) - step_);
    const RunProgress forecast = ranks[0].stats().progress;
    const std::vector<ReadCounts> before = counts_;
    std::map<int, std::int64_t> repeated_at;
    for (int i = 0; i < steps; ++i, ++step_) {
      for (const auto& [number, ids] : next_samples(ranks)) count(ids);
      consumed_ += options_.data.global_batch_size;
      for (const int source : listed_) {
        if (counts_[source].seen() - before[source].seen() > forecast_of(forecast, source).tokens_left)
          repeated_at.try_emplace(source, step_);
      }
    }
    ASSERT_EQ(ranks[0].consumed_samples(), consumed_);
    state_ = ranks[0].state();
    ASSERT_EQ(ranks.back().state(), state_);
    if (is_gpt()) check_progress(forecast, repeated_at, ranks[0].stats().progress);
  }

  // The rule: outside Megatron's own order, a token is read only when no token of its source has been read
  // less.
  void count(const Values& ids) {
    const bool is_megatrons = kind_ == RunKind::kGpt && !has_changed_;
    for (const std::int64_t id : ids) {
      const bool was_least = counts_.at(id / kIdsPerSource - 1).add(id);
      ASSERT_TRUE(was_least || is_megatrons) << "token " << id << " at step " << step_;
    }
  }

  const SourceProgress& forecast_of(const RunProgress& progress, int source) const {
    return progress.sources.at(std::ranges::find(listed_, source) - listed_.begin());
  }

  void check_progress(const RunProgress& forecast, const std::map<int, std::int64_t>& repeated_at,
                      const RunProgress& now) const {
    EXPECT_EQ(now.step, step_);
    for (const int source : listed_) {
      const SourceProgress& progress = forecast_of(now, source);
      const ReadCounts& counts = counts_[source];
      EXPECT_EQ(progress.tokens_seen, counts.seen());
      if (kind_ == RunKind::kGpt && !has_changed_) continue;
      EXPECT_EQ(progress.epochs_done, counts.least());
      if (progress.tokens_left != 0) {
        EXPECT_EQ(progress.tokens_left, counts.least_read_tokens());
      }
      const std::optional<std::int64_t> foretold = forecast_of(forecast, source).repeats_at_step;
      if (repeated_at.contains(source)) {
        EXPECT_EQ(foretold, repeated_at.at(source));
      } else {
        EXPECT_GE(foretold.value_or(step_), step_);
      }
    }
  }

  const RunKind kind_;
  std::mt19937 random_;
  Scratch scratch_;
  std::vector<NumberedSource> sources_;
  std::vector<ReadCounts> counts_;
  std::vector<int> listed_;
  LoaderOptions options_;
  std::optional<LoaderState> state_;
  std::int64_t step_ = 0;
  std::int64_t consumed_ = 0;
  bool has_changed_ = false;
};

class ChangingRunTest : public ::testing::TestWithParam<RunKind> {};

TEST_P(ChangingRunTest, ReadsTheLeastSeenTokensFirst) {
  const unsigned runs = GetParam() == RunKind::kGpt ? 10 : 3;
  for (unsigned seed = 0; seed < runs && !HasFailure(); ++seed) {
    SCOPED_TRACE(std::format("seed {}", seed));
    ChangingRun(GetParam(), seed).run(6);
  }
}

INSTANTIATE_TEST_SUITE_P(EachKind, ChangingRunTest,
                         ::testing::Values(RunKind::kGpt, RunKind::kGptByEpoch, RunKind::kRows,
                                           RunKind::kChats, RunKind::kPacks));

class ContinuationTest : public ::testing::Test {
 protected:
  ContinuationTest()
      : a_(write_numbered(scratch_ / "a", 0, 200, 60, false)),
        b_(write_numbered(scratch_ / "b", 1, 40, 60, false)) {
    options_.data.data_path = {"1", a_.prefix, "1", b_.prefix};
    options_.data.data_cache_path = scratch_ / "cache";
    options_.data.split = "1";
    options_.data.seq_length = 16;
    options_.data.global_batch_size = 8;
    options_.data.train_iters = 60;  // Less than an epoch of a, and more than three of b.
    options_.num_workers = 0;
  }

  static LoaderState state_after(const LoaderOptions& options, int steps) {
    Loader loader(options);
    for (int step = 0; step < steps; ++step) loader.next_step();
    return loader.state();
  }

  // Takes the run on by some steps, so that `options_` continues from there.
  void go_on(int steps) { options_.data.continue_from = state_after(options_, steps); }

  static std::vector<Batch> rest_of(Loader loader) {
    std::vector<Batch> batches;
    while (std::optional<Batch> batch = loader.next_batch()) batches.push_back(std::move(*batch));
    return batches;
  }

  static std::vector<Values> samples_of(const LoaderOptions& options, const NumberedSource& source) {
    std::vector<Values> samples;
    for (const Batch& batch : rest_of(Loader(options))) {
      if (batch.tokens[0] / kIdsPerSource == source.first_id / kIdsPerSource)
        append(samples.emplace_back(), batch);
    }
    return samples;
  }

  static constexpr int kStepValues = 8 * 16 * 4;

  Scratch scratch_;
  NumberedSource a_;
  NumberedSource b_;
  LoaderOptions options_;
};

TEST_F(ContinuationTest, WithNoChangeItIsAPlainResume) {
  const Values whole = read_all(options_);
  go_on(7);
  for (const char* ending : {".bin", ".idx"})
    std::filesystem::copy(b_.prefix + ending, scratch_ / "moved" + ending);
  options_.data.data_path = {"0.5", a_.prefix, "0.5", scratch_ / "moved"};
  EXPECT_EQ(read_all(options_), Values(whole.begin() + 7 * kStepValues, whole.end()));

  options_.data.data_path[0] = "2";
  const Values changed = read_all(options_);
  go_on(5);
  EXPECT_EQ(read_all(options_), Values(changed.begin() + 5 * kStepValues, changed.end()));
}

TEST_F(ContinuationTest, OtherDataUnderTheSameNameIsANewSource) {
  go_on(7);
  write_numbered(b_.prefix, 2, 40, 60, false);
  const RunProgress progress = Loader(options_).stats().progress;
  EXPECT_EQ(progress.changed_at_step, 7);
  EXPECT_EQ(progress.sources.at(0).tokens_seen, 7 * 4 * 16);
  EXPECT_EQ(progress.sources.at(1).tokens_seen, 0);
  EXPECT_EQ(progress.dropped_sources, 1);
}

TEST_F(ContinuationTest, ASourceWithinItsFirstEpochKeepsMegatronsSamples) {
  const std::vector<Values> megatrons = samples_of(options_, a_);
  options_.data.epoch_by_epoch = true;
  EXPECT_EQ(samples_of(options_, a_), megatrons);

  options_.data.epoch_by_epoch = false;
  go_on(10);
  options_.data.data_path[2] = "3";
  const std::vector<Values> later = samples_of(options_, a_);
  ASSERT_EQ(later.size(), 100U);
  EXPECT_TRUE(std::ranges::equal(later, std::span(megatrons).subspan(40, 100)));
}

TEST_F(ContinuationTest, ALastLabelComesFromTheSameDocument) {
  go_on(20);
  options_.data.seq_length = 8;
  for (const Batch& batch : rest_of(Loader(options_))) {
    EXPECT_TRUE(std::ranges::equal(batch.tokens.subspan(1), batch.labels.first(7)));
    const std::int64_t last = batch.tokens.back();
    const NumberedSource& source = last < b_.first_id ? a_ : b_;
    if (source.document_of(last + 1) == source.document_of(last)) {
      EXPECT_EQ(batch.labels.back(), last + 1);
    }
  }
}

TEST_F(ContinuationTest, ABlendWithoutWeightsReadsWhatIsLeftOnce) {
  options_.data.data_path = {b_.prefix};
  options_.data.train_iters = (b_.tokens() - 1) / 16;
  options_.data.global_batch_size = 1;
  std::set<std::int64_t> ids;
  for (const Batch& batch : rest_of(Loader(options_))) ids.insert_range(batch.tokens);
  go_on(1000);

  options_.data.data_path = {b_.prefix, a_.prefix};
  options_.data.train_iters = 1000;
  for (const Batch& batch : rest_of(Loader(options_))) {
    for (const std::int64_t id : batch.tokens) ASSERT_TRUE(ids.insert(id).second);
  }
  EXPECT_EQ(std::ssize(ids), (a_.tokens() - 1) / 16 * 16 + (b_.tokens() - 1) / 16 * 16);
}

TEST_F(ContinuationTest, PhasesGoOnWhenAskedTo) {
  options_.data.data_path = {a_.prefix};
  options_.data.train_iters = 30;
  const Values whole = read_all(options_);
  options_.data.phase_transition_iterations = {10, 20};
  go_on(100);
  EXPECT_EQ(read_all(options_), Values(whole.begin() + 10 * kStepValues, whole.begin() + 20 * kStepValues));

  // From then on a plain resume goes on too.
  const LoaderState state = state_after(options_, 100);
  options_.data.continue_from.reset();
  Loader loader(options_);
  loader.load_state(state);
  Values rest;
  for (const Batch& batch : rest_of(std::move(loader))) append(rest, batch);
  EXPECT_EQ(rest, Values(whole.begin() + 20 * kStepValues, whole.end()));
}

TEST_F(ContinuationTest, ATruncatedDocumentDoesNotComeBackInItsEpoch) {
  options_.data.data_path = {b_.prefix};
  options_.data.use_varlen_dataset = true;
  options_.data.overflow = Overflow::kTruncate;
  options_.data.global_batch_size = 1;
  const std::int64_t documents = Loader(options_).reader().sample_count() / 2;
  options_.data.train_iters = 20;
  std::vector<Batch> batches = rest_of(Loader(options_));
  go_on(20);
  options_.data.seq_length = 64;
  options_.data.train_iters = documents;
  batches.append_range(rest_of(Loader(options_)));
  std::set<std::int64_t> seen;
  for (const Batch& batch : batches) EXPECT_TRUE(seen.insert(b_.document_of(batch.tokens[0])).second);
}

TEST_F(ContinuationTest, ThePlanAndTheLoaderGiveTheSameProgress) {
  go_on(20);
  // Only the plan counts what is left of a source whose epochs are mixed.
  const SourceProgress mixed =
      value_of(prepare_cache(options_.data, CacheAction::kDryRun).progress).sources.at(1);
  EXPECT_TRUE(mixed.mixes_epochs);
  EXPECT_EQ(Loader(options_).stats().progress.sources.at(1).tokens_left, std::nullopt);

  options_.data.seq_length = 40;
  const RunProgress planned = value_of(prepare_cache(options_.data, CacheAction::kDryRun).progress);
  EXPECT_EQ(planned.sources.at(1).tokens_left, mixed.tokens_left);
  EXPECT_TRUE(planned.sources.at(0).repeats_at_step);
  EXPECT_EQ(prepare_cache(options_.data).progress, planned);
  EXPECT_EQ(prepare_cache(options_.data).progress, planned);  // Now it comes from the record.
  options_.dataloader_fast_cache_load = true;
  EXPECT_EQ(Loader(options_).stats().progress, planned);
}

TEST_F(ContinuationTest, AStateOfVersion1NeedsTheOldFlags) {
  const LoaderState state = state_after(options_, 7);
  LoaderState old = state;
  old["version"] = 1;
  auto& shuffle = std::get<std::string>(old["shuffle"]);
  shuffle.resize(shuffle.find(':'));
  options_.data.continue_from = old;
  EXPECT_EQ(Loader(options_).state(), state);
  options_.data.seq_length = 8;
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith("version 1", "--seq-length was 16", "--write-state"));
  EXPECT_THAT([&] { prepare_cache(options_.data); }, FailsWith("version 1", "--seq-length was 16"));
}

TEST_F(ContinuationTest, RefusesWhatCannotGoOn) {
  go_on(7);
  const auto opening = [&](const std::function<void(DataOptions&)>& change) {
    LoaderOptions options = options_;
    change(options.data);
    return [=] { Loader{options}; };
  };
  const auto shuffle_of = [](DataOptions& data) -> std::string& {
    return std::get<std::string>(data.continue_from->at("shuffle"));
  };
  EXPECT_THAT(opening([](DataOptions& data) { data.split = "9,1"; }), FailsWith("a: its part for training"));
  EXPECT_THAT(opening([](DataOptions& data) {
                data.use_varlen_dataset = true;
                data.seq_length = 64;
              }),
              FailsWith("another kind of sample"));
  EXPECT_THAT(opening([](DataOptions& data) { data.train_iters = 6; }),
              FailsWith<UsageError>("--train-iters", "step 7"));
  EXPECT_THAT(opening([&](DataOptions& data) { shuffle_of(data)[40] ^= 1; }),
              FailsWith<UsageError>("damaged"));
  EXPECT_THAT(opening([](DataOptions& data) { data.continue_from->at("consumed_samples") = 64; }),
              FailsWith<UsageError>("ends at sample 56"));
  options_.data.seq_length = 8;
  options_.consumed_samples = 8;
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith<UsageError>("sample 8", "sample 56"));
}

TEST_F(ContinuationTest, AnotherLossMaskIsNoPlainResume) {
  const NumberedSource chats = write_numbered(scratch_ / "chats", 2, 40, 12, true);
  options_.data.data_path = {chats.prefix};
  options_.data.sft = true;
  go_on(2);
  DatasetWriter mask(loss_mask_prefix(chats.prefix), DType::kUInt8);
  for (std::int64_t begin = 0; const std::int64_t end : chats.document_ends) {
    const std::vector<std::uint8_t> flags(end - std::exchange(begin, end), end % 2);
    mask.add_sequence<std::uint8_t>(flags);
    mask.end_document();
  }
  mask.finish();
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith("its loss mask is not the one"));
}

TEST_F(ContinuationTest, SkippedStepsMoveNoOtherSample) {
  options_.data.train_iters = 12;
  const Values whole = read_all(options_);
  options_.skip_steps = {{10, 99}, {3, 4}, {0, 0}, {4, 5}};
  Values expected;
  for (const int step : {1, 2, 6, 7, 8, 9})
    expected.append_range(std::span(whole).subspan(step * kStepValues, kStepValues));
  EXPECT_EQ(read_all(options_), expected);

  Loader loader(options_);
  EXPECT_EQ(loader.steps_left(), 6);
  loader.load_state(state_after(options_, 2));
  EXPECT_EQ(loader.consumed_samples(), 6 * 8);
  EXPECT_EQ(loader.next_step().at(0).step, 6);
  EXPECT_THAT([] { StepRange::parse("7-3"); }, FailsWith<UsageError>("from 7 to 3"));
  EXPECT_THAT([] { StepRange::parse("7:9"); }, FailsWith<UsageError>("120-135"));
}

TEST_F(ContinuationTest, MaskedDocumentsLoseTheirLossAndNothingElse) {
  options_.data.data_path = {"1", a_.prefix, "1", b_.prefix};
  for (const bool has_rows : {false, true}) {
    options_.data.use_varlen_dataset = has_rows;
    options_.data.overflow = has_rows ? Overflow::kSplit : Overflow::kError;
    options_.mask_documents.clear();
    const std::vector<Batch> plain = rest_of(Loader(options_));
    for (std::int64_t document = 39; document >= 0; document -= 1 + document % 3)
      options_.mask_documents.push_back({scratch_ / "./b", document});
    const std::vector<Batch> masked = rest_of(Loader(options_));

    std::map<std::int64_t, std::int64_t> supervised;
    std::int64_t lost = 0;
    for (const auto& [before, after] : std::views::zip(plain, masked)) {
      ASSERT_TRUE(std::ranges::equal(before.tokens, after.tokens) &&
                  std::ranges::equal(before.labels, after.labels));
      for (const auto& [label, old_mask, mask] :
           std::views::zip(after.labels, before.loss_mask, after.loss_mask)) {
        const bool is_masked =
            label >= b_.first_id &&
            std::ranges::contains(options_.mask_documents, b_.document_of(label), &DocumentId::document);
        ASSERT_EQ(mask, is_masked ? 0 : old_mask);
        lost += is_masked ? 1 : 0;
        supervised[after.step] += mask != 0 ? 1 : 0;
      }
    }
    EXPECT_GT(lost, 0);
    for (const Batch& batch : masked) {
      if (has_rows) {
        ASSERT_EQ(batch.totals.value().supervised_tokens, supervised[batch.step]);
      }
    }
  }
  options_.mask_documents = {{b_.prefix, 40}};
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith<UsageError>("no document 40", "0 to 39"));
  options_.mask_documents = {{scratch_ / "c", 0}};
  EXPECT_THAT([&] { Loader{options_}; }, FailsWith<UsageError>("there is no dataset"));
}

// The worst case: the length changes every time, and every source gives a million samples in between.
TEST(RunRecordTest, StaysUnder1MBWith5000SourcesAnd20Changes) {
  std::mt19937_64 random(1);
  index::RunRecord run;
  for (int source = 0; source < 5000; ++source)
    run.draws.push_back({random(), static_cast<std::uint32_t>(random()), 50'000'000, 1'000'000});
  for (int change = 0; change < 20; ++change) {
    run.layout.seq_length = 4096 + change;
    run.earlier = run.whole();
  }
  ASSERT_EQ(value_of(run.earlier).sources.front().stints.size(), 20U);
  const std::string text = run.encode();
  EXPECT_LT(text.size(), 900'000U);
  EXPECT_EQ(index::RunRecord::decode(text), run);
}

}  // namespace
}  // namespace dcp::test
