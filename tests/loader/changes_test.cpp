// A seeded property test. Files change at random under running loaders: every batch is the original's or an
// error that names a file, the state never changes, and harmless changes give no error.
#include <unistd.h>

#include <thread>

#include "dcp/index_cache.h"
#include "dcp/loss_mask.h"
#include "loader/loader_fixture.h"

namespace dcp::test {
namespace {

namespace fs = std::filesystem;

constexpr int kDatasets = 18;  // More than a loader opens at the start.
constexpr int kSteps = 24;

// Both versions have the same lengths, so their .idx files are equal.
void write_version(const std::string& folder, int version) {
  fs::create_directory(folder);
  for (int dataset = 0; dataset < kDatasets; ++dataset) {
    const std::string prefix = folder + "/" + std::to_string(dataset);
    std::mt19937 random(dataset);
    DatasetWriter tokens(prefix, DType::kUInt16);
    DatasetWriter mask(loss_mask_prefix(prefix), DType::kUInt8);
    for (int document = 0; document < 20; ++document) {
      std::vector<std::uint16_t> ids(2 + random() % 250);
      std::ranges::iota(ids, document * 1000 + dataset * 2 + version);
      std::vector<std::uint8_t> flags(ids.size(), 1);
      std::ranges::fill_n(flags.begin(), std::ssize(flags) / (2 + version), 0);
      tokens.add_sequence<std::uint16_t>(ids);
      mask.add_sequence<std::uint8_t>(flags);
      tokens.end_document();
      mask.end_document();
    }
    tokens.finish();
    mask.finish();
  }
}

void write_over(const std::string& path, const std::string& bytes) {
  File::open_for_update(path).write_at(0, std::as_bytes(std::span(bytes)));
}

void replace(const std::string& path, const std::string& bytes) {
  write_over(path + ".new", bytes);
  fs::rename(path + ".new", path);
}

// A job of two ranks over the link `data`, and the changes that can be made under it.
class Trial {
 public:
  Trial(const Scratch& originals, unsigned seed)
      : random_(seed),
        is_harmless_(seed % 2 == 0),
        has_checksums_(seed / 2 % 3 != 0),
        datasets_(seed / 6 % 2 == 0 ? 3 : kDatasets) {
    options_.data.sft = pick(3) == 0;
    for (const char* version : {"v0", "v1"}) {
      fs::create_directory(scratch_ / version);
      for (const std::string& pair : pairs()) {
        for (const char* ending : {".bin", ".idx", ".dcp"}) {
          const std::string name = version + ("/" + pair) + ending;
          if (has_checksums_ || !name.ends_with(".dcp")) fs::copy(originals / name, scratch_ / name);
        }
      }
    }
    fs::current_path(scratch_.root());
    fs::create_directory_symlink("v0", "data");
    for (int i = 0; i < datasets_; ++i)
      options_.data.data_path.append_range(std::array{std::to_string(i + 1), "data/" + std::to_string(i)});
    options_.data.data_cache_path = "cache";
    options_.data.split = "1";
    options_.data.seq_length = 256;
    options_.data.global_batch_size = 4;
    options_.data.train_iters = kSteps;
    options_.data.mid_level_dataset_surplus = 1;
    options_.grid = Grid::megatron({.dp = 2});
    options_.mmap_bin_files = pick(2) == 0;
    options_.num_workers = pick(3);
    options_.prefetch_batches = 2;
  }
  ~Trial() { fs::current_path(start_); }

  // Returns the number of errors.
  int run() {
    std::vector<Loader> loaders;
    std::vector<std::vector<Values>> expected(2);
    for (options_.rank = 0; options_.rank < 2; ++options_.rank) {
      const BatchReader reader(options_);
      for (int step = 0; step < kSteps; ++step)
        expected[options_.rank].push_back(values_of(reader.read_step(step)));
      loaders.emplace_back(options_);
    }
    std::vector<LoaderState> states;
    for (int step = 0; step <= kSteps; ++step)
      states.push_back(loaders[0].reader().state_at(options_.samples_before(step)));
    options_.rank = 0;
    options_.pin = loaders[0].reader().pin();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // Files' times move in ticks.

    int errors = 0;
    for (int round = 0; round < kSteps; ++round) {
      if (round % 3 == 0) (is_harmless_ || pick(2) == 0) ? change_harmlessly() : change_harmfully();
      for (int rank = 0; rank < 2; ++rank) {
        Loader& loader = loaders[rank];
        const std::int64_t step = kSteps - loader.steps_left();
        errors += count_error([&] { EXPECT_EQ(values_of(loader.next_step()), expected[rank][step]); });
        EXPECT_EQ(loader.state(), states.at(kSteps - loader.steps_left()));
      }
      // This stands for a spawned worker, which has none of the open files.
      if (round % 6 == 0 && !has_lost_checksums_)
        errors += count_error(
            [&] { EXPECT_EQ(values_of(BatchReader(options_).read_step(round)), expected[0][round]); });
    }
    return errors;
  }

 private:
  static Values values_of(const std::vector<Batch>& step) {
    Values values;
    for (const Batch& batch : step) append(values, batch);
    return values;
  }

  int count_error(const auto& read) const try {
    read();
    return 0;
  } catch (const Error& error) {
    EXPECT_FALSE(is_harmless_) << error.what();
    EXPECT_THAT(error.what(), ::testing::ContainsRegex("(data|cache)/[^ ]*(bin|idx|npy|checksums)"));
    return 1;
  }

  int pick(std::size_t count) { return static_cast<int>(random_() % count); }

  std::vector<std::string> pairs() const {
    std::vector<std::string> names;
    for (int i = 0; i < datasets_; ++i) {
      names.push_back(std::to_string(i));
      if (options_.data.sft) names.push_back(loss_mask_prefix(names.back()));
    }
    return names;
  }

  std::string any_pair() { return scratch_ / "data/" + pairs()[pick(pairs().size())]; }

  std::string any_cache_file() {
    const std::vector<std::string> names = list_directory(scratch_ / "cache");
    return scratch_ / "cache/" + (names.empty() ? "none" : names[pick(names.size())]);
  }

  // Without checksums, a new time on a .bin file is not harmless.
  std::string any_file(bool may_be_bin) {
    const int kind = pick(6);
    if (kind == 0) return any_cache_file();
    return any_pair() + (kind == 1 ? ".dcp/checksums" : kind < 4 || !may_be_bin ? ".idx" : ".bin");
  }

  void change_harmlessly() {
    const std::string path = any_file(has_checksums_);
    const int change = pick(6);
    if (change == 0) {
      fs::current_path(pick(2) == 0 ? scratch_ / "v1" : "/");
    } else if (change == 1) {
      if (is_harmless_) rebuild_cache();
    } else if (change == 2) {
      if (datasets_ == 3 && has_checksums_) has_lost_checksums_ |= fs::remove_all(any_pair() + ".dcp") > 0;
    } else if (fs::exists(path)) {
      change == 3 ? replace(path, read_file(path))
                  : fs::last_write_time(path, fs::file_time_type::clock::now());
    }
  }

  // As another process does it: each file is replaced whole.
  void rebuild_cache() const {
    const fs::path here = fs::current_path();
    fs::current_path(scratch_.root());
    DataOptions options = options_.cache_options();
    options.data_cache_path = "rebuilt";
    prepare_cache(options);
    for (const std::string& name : list_directory("rebuilt")) fs::rename("rebuilt/" + name, "cache/" + name);
    fs::current_path(here);
  }

  void change_harmfully() {
    const int change = pick(10);
    if (change == 0) {
      fs::create_directory_symlink(fs::read_symlink(scratch_ / "data") == "v0" ? "v1" : "v0",
                                   scratch_ / "link");
      return fs::rename(scratch_ / "link", scratch_ / "data");
    }
    if (change == 1) {
      for (const auto& [from, to] : {std::pair("v0", "away"), {"v1", "v0"}, {"away", "v1"}})
        fs::rename(scratch_ / from, scratch_ / to);
      return;
    }
    if (change == 2) return remove_tree(pick(2) == 0 ? scratch_ / "cache" : any_pair() + ".dcp");
    const std::string path = any_file(true);
    if (!fs::exists(path) || fs::file_size(path) == 0) return;
    if (change == 3) return static_cast<void>(fs::remove(path));
    // An edit in place is caught at once only by checksums. For other files it takes up to a second.
    const bool is_checked = has_checksums_ && !path.contains("/cache/");
    std::string bytes = read_file(path);
    if (change == 4) return fs::resize_file(path, is_checked ? pick(bytes.size()) : 0);
    const auto time = fs::last_write_time(path);
    char& byte = bytes[pick(bytes.size())];
    byte = static_cast<char>(byte ^ (1 << pick(8)));
    if (change == 5 || !is_checked) return replace(path, bytes);
    write_over(path, bytes);
    if (change == 6) fs::last_write_time(path, time);
  }

  const fs::path start_ = fs::current_path();
  Scratch scratch_;
  std::mt19937 random_;
  const bool is_harmless_;
  const bool has_checksums_;
  const int datasets_;
  bool has_lost_checksums_ = false;
  LoaderOptions options_;
};

// The trials sync and remove thousands of files, which takes minutes on some disks.
class Changes : public ::testing::Test {
 protected:
  Changes() {
    if (::access("/dev/shm", W_OK) == 0) ::setenv("TMPDIR", "/dev/shm", 1);
  }
  ~Changes() override { ::setenv("TMPDIR", before_.c_str(), 1); }

 private:
  const fs::path before_ = fs::temp_directory_path();
};

TEST_F(Changes, EveryBatchIsTheOriginalsOrAnError) {
  const Scratch originals;
  write_version(originals / "v0", 0);
  write_version(originals / "v1", 1);
  int trials_with_errors = 0;
  const int trials = 48;
  for (int trial = 0; trial < trials; ++trial) {
    const unsigned seed = GTEST_FLAG_GET(random_seed) * trials + trial;
    SCOPED_TRACE("seed " + std::to_string(seed));
    trials_with_errors += Trial(originals, seed).run() > 0 ? 1 : 0;
  }
  EXPECT_GT(trials_with_errors, trials / 4);
}

}  // namespace
}  // namespace dcp::test
