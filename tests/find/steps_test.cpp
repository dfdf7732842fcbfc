// The steps and ranks of hits, against reading every batch of every rank. No id occurs twice in the data, so
// each id in a batch says where it came from.
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "dcp/dataset_writer.h"
#include "dcp/internal/joined.h"
#include "find/all_hits.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using Readers = std::set<std::pair<std::int64_t, int>>;

class StepSearch : public ::testing::TestWithParam<unsigned> {
 protected:
  StepSearch() {
    job_.data.data_cache_path = scratch_ / "cache";
    job_.data.split = one_in(2) ? "1" : "7,2,1";
    job_.data.seq_length = 12 * (1 + below(2));
    job_.data.seed = GetParam();
    job_.data.train_iters = 6 + below(20);
    job_.data.eval_iters = 2;
    job_.data.mid_level_dataset_surplus = 1;
    job_.data.builder_threads = 1;
    job_.num_workers = 0;
    job_.all_fields = true;
    job_.micro_batch_size = 1 + below(2);
    job_.grid = Grid({{"pp", one_in(4) ? 2 : 1}, {"dp", 2}, {one_in(4) ? "sp" : "cp", 1 + below(3)}});
    job_.data.global_batch_size = 4 * job_.micro_batch_size;
    if (one_in(4)) job_.skip_steps = {{1, 2}, {5, 5}};
  }

  int below(std::int64_t bound) { return static_cast<int>(random_() % bound); }
  bool one_in(int count) { return below(count) == 0; }

  // Every id has four digits, so that a query cannot start inside another id.
  template <typename Token>
  std::string write(const std::string& name, DType dtype) {
    const bool has_pairs = job_.data.preference;
    DatasetWriter tokens(scratch_ / name, dtype);
    std::optional<DatasetWriter> mask;
    if (has_pairs) mask.emplace(scratch_ / (name + "_loss_mask"), DType::kUInt8);
    for (int document = 0; document < 30; ++document) {
      std::vector<Token> all;
      for (int sequences = has_pairs ? 2 : one_in(8) ? below(4) : 1; sequences > 0; --sequences) {
        std::vector<Token> ids((has_pairs ? 2 : 0) + below(one_in(4) ? 40 : 12));
        for (Token& id : ids) id = next_id_++;
        tokens.add_sequence<Token>(ids);
        if (mask) mask->add_sequence<std::uint8_t>(std::vector<std::uint8_t>(ids.size(), 1));
        all.append_range(ids);
      }
      tokens.end_document();
      if (mask) mask->end_document();
      for (int i = 0; i < 3 && !all.empty(); ++i)
        runs_.emplace_back(std::from_range,
                           all | std::views::drop(below(std::ssize(all))) | std::views::take(1 + below(4)));
    }
    tokens.finish();
    if (mask) mask->finish();
    return scratch_ / name;
  }

  void choose_blend() {
    const std::string a = write<std::uint16_t>("a", DType::kUInt16);
    job_.data.data_path = {a};
    if (one_in(4)) return;
    const std::string b = write<std::int32_t>("b", DType::kInt32);
    job_.data.data_path = {"3", a, "1", b};
    if (one_in(3)) job_.data.data_path = {"2", a, "1", b, "1", a};
    if (one_in(4) || job_.data.epochs) job_.data.data_path = {b, a};
  }

  void choose_epochs() {
    job_.data.train_iters.reset();
    job_.data.epochs = 2;
  }

  void choose_documents() {
    job_.data.use_varlen_dataset = !job_.data.preference;
    job_.data.overflow = one_in(2)                           ? Overflow::kTruncate
                         : job_.data.preference || one_in(3) ? Overflow::kDrop
                                                             : Overflow::kSplit;
    const int cp = 1 + below(2);
    job_.grid = Grid({{"dp", 2}, {"cp", cp}});
    if (one_in(3)) job_.cp_layout = CpLayout::kContiguous;
    if (GetParam() % 4 == 0) {
      if (one_in(2)) job_.pad_to_multiple_of = 2;
      return;
    }
    const Scheduler scheduler = std::array{Scheduler::kDpBalanced, Scheduler::kBestFit,
                                           Scheduler::kDefaultDynamicCp}[GetParam() % 4 - 1];
    job_.sequence_packing_scheduler = scheduler;
    if (scheduler == Scheduler::kBestFit) job_.micro_batch_size = 1;
    job_.max_seqlen_per_dp_cp_rank =
        (job_.data.preference ? 48 : 24) / (scheduler == Scheduler::kDefaultDynamicCp ? 2 * cp : cp);
  }

  // Reads on through the phases as a training script does, with a new loader for each.
  std::map<std::int64_t, Readers> read_all_batches() const {
    std::map<std::int64_t, Readers> readers;
    for (int rank = 0; rank < job_.grid.world_size(); ++rank) {
      LoaderOptions options = job_;
      options.rank = rank;
      for (std::size_t phase = 0; phase <= job_.data.phase_transition_iterations.size(); ++phase) {
        Loader loader(options);
        while (const std::optional<Batch> batch = loader.next_batch()) {
          for (const std::span ids : {batch->tokens, batch->labels}) {
            for (const std::int64_t id : ids) readers[id].emplace(batch->step, rank);
          }
        }
        if (options.data.continue_from) {
          options.data.continue_from = loader.state();
        } else {
          options.consumed_samples = loader.consumed_samples();
        }
      }
    }
    return readers;
  }

  void check_steps() {
    FindOptions options;
    options.job = job_;
    options.tokenizer.type = "NullTokenizer";
    options.tokenizer.vocab_size = 10'000;
    for (const std::vector<std::int64_t>& run : runs_) options.queries.push_back({joined(run, " ")});
    Search search(options);
    const std::vector<Hit> hits = all_hits(search);
    ASSERT_EQ(hits.size(), runs_.size());

    std::map<std::int64_t, Readers> readers = read_all_batches();
    std::size_t checked = 0;
    for (const Hit& hit : hits) {
      Readers expected;
      for (const std::int64_t id : runs_[hit.query]) expected.insert_range(readers[id]);
      std::vector<std::pair<std::int64_t, int>> found;
      for (const StepRanks& batch : hit.batches) {
        for (const int rank : batch.ranks) found.emplace_back(batch.step, rank);
      }
      ASSERT_EQ(found, std::vector(std::from_range, expected)) << hit.match();
      if (!found.empty()) {
        EXPECT_EQ(hit.split, job_.split);
      }
      checked += found.size();
    }
    EXPECT_GT(checked, 0U);
  }

  // Stops the run after a few steps, and goes on with another length and other weights.
  void change_run() {
    Loader loader(job_);
    for (int step = 2 + below(10); step > 0 && loader.steps_left() > 0; --step) loader.next_step();
    job_.data.continue_from = loader.state();
    job_.data.seq_length = 36 - job_.data.seq_length;
    job_.data.train_iters = job_.data.train_iters.value_or(0) + 15;
    if (job_.data.data_path.size() > 2) job_.data.data_path[0] += "1";
  }

  std::mt19937 random_{GetParam()};
  Scratch scratch_;
  LoaderOptions job_;
  int next_id_ = 1000;
  std::vector<std::vector<std::int64_t>> runs_;  // The ids of each query.
};

TEST_P(StepSearch, FollowsGptSamples) {
  if (GetParam() % 4 == 1) choose_epochs();
  choose_blend();
  if (GetParam() % 4 == 2 && job_.data.data_path.size() != 2) job_.data.phase_transition_iterations = {3, 5};
  if (GetParam() % 4 == 3) {
    job_.data.step_batch_size_schedule = "0:4 200:8";
    job_.data.global_batch_size = 0;
  }
  job_.data.epoch_by_epoch = one_in(3);
  job_.whole_rows = one_in(6);
  if (one_in(3)) job_.cp_layout = CpLayout::kContiguous;
  check_steps();
}

TEST_P(StepSearch, FollowsValidation) {
  job_.data.split = "1,1";
  job_.split = Split::kValid;
  job_.data.drop_last_partial_validation_sequence = one_in(2);
  job_.data.use_varlen_dataset = job_.data.drop_last_partial_validation_sequence && one_in(2);
  if (job_.data.use_varlen_dataset) job_.data.overflow = Overflow::kSplit;
  choose_blend();
  job_.data.full_validation = job_.data.data_path.size() <= 2;
  check_steps();
}

TEST_P(StepSearch, FollowsBlendsOfCorpora) {
  std::string list;
  for (const std::string name : {"a", "b", "c"})
    list += std::format("{} {} {}\n", 1 + below(3), write<std::uint16_t>(name, DType::kUInt16),
                        name == "b" ? "x" : "y");
  job_.data.data_file_list = scratch_.write("list.txt", list);
  job_.data.blend_sample_in_corpus = one_in(2);
  job_.data.shuffle_sample_in_corpus = one_in(2);
  check_steps();
}

TEST_P(StepSearch, FollowsRowsAndPacks) {
  choose_documents();
  if (one_in(2)) choose_epochs();
  choose_blend();
  check_steps();
}

TEST_P(StepSearch, FollowsPreferencePairs) {
  job_.data.preference = true;
  job_.micro_batch_size = 2;
  job_.data.global_batch_size = 8;
  choose_documents();
  if (one_in(2)) choose_epochs();
  choose_blend();
  check_steps();
}

TEST_P(StepSearch, FollowsChangedRuns) {
  if (GetParam() % 3 == 0) choose_documents();
  choose_blend();
  if (job_.data.data_path.size() == 2)
    job_.data.data_path = {"1", job_.data.data_path[0], "2", job_.data.data_path[1]};
  change_run();
  if (one_in(2)) change_run();
  if (one_in(2)) job_.data.phase_transition_iterations = {job_.data.train_iters.value_or(0) - 4};
  check_steps();
}

INSTANTIATE_TEST_SUITE_P(, StepSearch, ::testing::Range(0U, 8U));

}  // namespace
}  // namespace dcp::test
