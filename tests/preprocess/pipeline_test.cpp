#include <zlib.h>
#include <zstd.h>

#include <format>
#include <random>

#include "dcp/indexed_dataset.h"
#include "dcp/origins.h"
#include "dcp/preprocess.h"
#include "input/chunk.h"
#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;

// A token for each byte. Like SentencePiece it marks the start of a text, so that a wrong cut shows.
class MarkingTokenizer final : public Tokenizer {
 public:
  static constexpr std::int32_t kStart = 300, kBos = 301, kSuffix = 302, kEod = 303;

  explicit MarkingTokenizer(std::vector<std::int32_t> prefix = {}, std::vector<std::int32_t> suffix = {}) {
    info_.vocab_size = 304;
    info_.bos_id = kBos;
    info_.eos_id = info_.eod_id = kEod;
    prefix_ids_ = std::move(prefix);
    suffix_ids_ = std::move(suffix);
  }
  void forget_eod() { info_.eos_id = info_.eod_id = std::nullopt; }

  std::unique_ptr<Encoder> make_encoder() const override {
    ++encoders;
    return std::make_unique<MarkingEncoder>();
  }
  std::size_t next_cut(std::string_view text, std::size_t from) const override {
    return std::min(text.find(' ', from), text.size());
  }

  mutable std::atomic<int> encoders = 0;

 private:
  struct MarkingEncoder final : Encoder {
    void encode(std::string_view text, TokenBuffer& out) override {
      if (!text.empty()) out.push_back(kStart);
      encode_after_cut(text, out);
    }
    void encode_after_cut(std::string_view text, TokenBuffer& out) override {
      if (text.contains('!')) throw Error("no shouting");
      out.set_end(std::ranges::copy(text, out.make_room(text.size())).out);
      if (text == "wide") out.push_back(70000);
    }
  };

  std::optional<std::int32_t> find_token(std::string_view) const override { return std::nullopt; }
  std::string decode_checked(std::span<const std::int64_t>) const override { return {}; }
};

class Preprocess : public ::testing::Test {
 protected:
  Preprocess() { options.output_prefix = scratch / "out"; }

  // Adds an input, compressed as its name says.
  void add(const std::string& name, std::string contents) {
    options.inputs.push_back(scratch / name);
    if (name.ends_with(".gz")) {
      gzFile file = gzopen((scratch / name).c_str(), "w1");
      gzwrite(file, contents.data(), contents.size());
      gzclose(file);
      return;
    }
    if (name.ends_with(".zst")) {
      std::string packed(ZSTD_compressBound(contents.size()), '\0');
      packed.resize(ZSTD_compress(packed.data(), packed.size(), contents.data(), contents.size(), 1));
      contents = packed;
    }
    scratch.write(name, contents);
  }

  // Returns a record's line, and expects its document.
  std::string line(const std::string& text) {
    if (!text.empty()) expected_tokens += std::string("\x2C\1", 2);
    for (const char c : text) (expected_tokens += c) += '\0';
    ++expected_documents;
    return std::format("{{\"text\":\"{}\"}}\n", text);
  }

  std::string words(std::size_t size) {
    std::string text(size, ' ');
    for (char& c : text) c = " abcdefghijklmnopqrstuvwxyz01234"[random() % 32];
    return text;
  }

  void check() const {
    EXPECT_EQ(DatasetIndex(prefix).document_count(), expected_documents);
    EXPECT_TRUE(read_file(prefix + ".bin") == expected_tokens);
  }

  const Scratch scratch;
  const std::string prefix = scratch / "out_text_document";
  PreprocessOptions options;
  std::mt19937 random{1};
  std::string expected_tokens;
  std::uint64_t expected_documents = 0;
};

TEST_F(Preprocess, FramesEverySequenceAndNeverDoublesBos) {
  add("in.jsonl", "{\"text\":[\"a\",\"\"]}\n{\"text\":[]}");
  options.append_eod = options.prepend_bos = options.overwrite = true;
  using T = MarkingTokenizer;
  for (const bool adds_bos : {false, true}) {
    const T tokenizer(adds_bos ? std::vector{T::kBos} : std::vector<std::int32_t>{}, {T::kSuffix});
    EXPECT_EQ(preprocess(options, tokenizer).bos_id, T::kBos);
    const IndexedDataset dataset(prefix);
    EXPECT_THAT(dataset.sequence(0), ElementsAre(T::kBos, T::kStart, 'a', T::kSuffix));
    EXPECT_THAT(dataset.sequence(1), ElementsAre(T::kBos, T::kSuffix, T::kEod));
    EXPECT_THAT(dataset.document(1), ElementsAre());
  }
}

TEST_F(Preprocess, RefusesAnEodThatIsNotThereAndAnIdThatDoesNotFit) {
  add("in.jsonl", line("wide"));
  MarkingTokenizer tokenizer;
  options.skip_bad_records = true;
  EXPECT_THAT([&] { preprocess(options, tokenizer); }, FailsWith("above 65,535"));
  tokenizer.forget_eod();
  options.append_eod = true;
  EXPECT_THAT([&] { preprocess(options, tokenizer); }, FailsWith<UsageError>("--eod-token"));
}

TEST_F(Preprocess, WorkersShareLongDocumentsWithOneEncoderEach) {
  std::string corpus;
  for (const std::size_t size : {2'500'000, 10, 200'000, 1'100'000}) corpus += line(words(size));
  corpus += std::format("{{\"text\":\"{}!\"}}\n", words(1'500'000));
  corpus += line(std::string(1'200'000, 'x'));
  add("in.jsonl", corpus);
  options.skip_bad_records = options.overwrite = true;
  for (const int workers : {1, 3}) {
    const MarkingTokenizer tokenizer;
    options.workers = workers;
    EXPECT_EQ(preprocess(options, tokenizer).skipped_records, 1);
    EXPECT_LE(tokenizer.encoders, workers);
    check();
  }
}

TEST_F(Preprocess, LinesMayEndAnywhereAroundAChunksEdge) {
  const std::size_t overhead = line("").size();
  expected_documents = 0;
  for (const char* extension : {"jsonl", "zst"}) {
    for (std::size_t shift = 0; shift < 5; ++shift) {
      std::string corpus = line(std::string(kChunkBytes - overhead - 2 + shift, 'a'));
      corpus += line(std::string(kChunkBytes - overhead, 'b'));
      if (shift % 2 == 0) corpus.pop_back();
      add(std::format("{}{}.{}", extension, shift, extension), corpus);
    }
  }
  preprocess(options, MarkingTokenizer());
  check();
}

class Interruptions : public Preprocess, public ::testing::WithParamInterface<int> {};

TEST_P(Interruptions, LoseAndRepeatNothing) {
  std::string rejects;
  std::vector<DocumentOrigin> origins;
  for (const char* name : {"a.gz", "b.jsonl", "c.zst", "d.zst"}) {
    std::string corpus;
    for (int number = 1; corpus.size() < 1'500'000; ++number) {
      const bool is_bad = random() % 100 == 0;
      corpus += is_bad ? "{\"text\":null}\n" : line(words(random() % (number == 200 ? 600'000 : 3000)));
      if (!is_bad) origins.push_back({scratch / name, static_cast<std::uint64_t>(number)});
      if (is_bad)
        rejects += std::format(
            "{{\"file\":\"{}\",\"line\":{},\"cause\":\"\\\"text\\\" is null, not a string or a list of "
            "strings\"}}\n",
            scratch / name, number);
    }
    add(name, corpus);
  }
  std::atomic<bool> stop = false;
  std::uint64_t stopped_at = 0;
  options.stop = &stop;
  options.skip_bad_records = true;
  options.checkpoint_bytes = 400'000;
  options.workers = GetParam();  // Four run in two lanes, and the reruns must keep to that plan.
  options.on_progress = [&](const Progress& progress) {
    if (progress.done_bytes > progress.resumed_bytes + 200'000) stop = true;
    stopped_at = progress.done_bytes;
  };
  int interruptions = 0;
  for (;; ++interruptions, options.workers = 1, stop = false) {
    const std::uint64_t before = stopped_at;
    try {
      EXPECT_EQ(preprocess(options, MarkingTokenizer()).progress.resumed_bytes, before);
      break;
    } catch (const Interrupted&) {
      EXPECT_FALSE(file_status(prefix + ".idx"));
    }
    ASSERT_LT(interruptions, 100);
  }
  EXPECT_GT(interruptions, GetParam() == 1 ? 8 : 0);
  check();
  EXPECT_EQ(read_file(prefix + ".dcp/rejects.jsonl"), rejects);
  const DocumentOrigins found(prefix);
  for (std::size_t i = 0; i < origins.size(); ++i) ASSERT_EQ(found.find(i), origins[i]) << i;
}
INSTANTIATE_TEST_SUITE_P(Workers, Interruptions, ::testing::Values(1, 4));

TEST_F(Preprocess, RelativePathsKeepTheirMeaningAfterAChdir) {
  const Scratch elsewhere;
  const std::filesystem::path start = std::filesystem::current_path();
  std::string lines;
  while (lines.size() < 8 * kChunkBytes) lines += "{\"text\": \"" + std::string(5000, 'a') + "\"}\n";
  scratch.write("a.jsonl", lines);
  scratch.write("b.jsonl", "{\"text\": \"b\"}\n");
  options.inputs = {"a.jsonl", "b.jsonl"};
  options.output_prefix = "out";
  options.workers = 1;
  options.on_progress = [&](const Progress&) { std::filesystem::current_path(elsewhere.root()); };
  std::filesystem::current_path(scratch.root());
  PreprocessReport report;
  EXPECT_NO_THROW(report = preprocess(options, MarkingTokenizer()));
  EXPECT_TRUE(std::filesystem::equivalent(".", elsewhere.root()));
  std::filesystem::current_path(start);
  EXPECT_EQ(report.datasets.at(0).prefix, "out_text_document");
  EXPECT_EQ(DatasetIndex(scratch / "out_text_document").document_count(),
            std::ranges::count(lines, '\n') + 1);
  EXPECT_THAT(elsewhere.entries(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace dcp::test
