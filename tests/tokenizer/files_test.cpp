#include <boost/algorithm/string/replace.hpp>

#include "dcp/internal/hub.h"
#include "support/cpp/scratch.h"
#include "tokenizer/example_files.h"
#include "tokenizer/hard_text.h"

namespace dcp::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::int64_t> ids_of(const Tokenizer& tokenizer, std::string_view text) {
  TokenBuffer out;
  tokenizer.make_encoder()->encode(Padded(text).text(), out);
  return {out.ids().begin(), out.ids().end()};
}

class Files : public ::testing::Test {
 protected:
  std::unique_ptr<Tokenizer> load(const std::string& name, std::string_view contents) {
    options.model = scratch.write(name, contents);
    return Tokenizer::load(options);
  }
  auto loading_with(const std::string& from, const std::string& to) {
    return [=, this] { load("tokenizer.json", boost::replace_first_copy(kTokenizerJson, from, to)); };
  }
  auto loading() {
    return [this] { Tokenizer::load(options); };
  }

  Scratch scratch;
  TokenizerOptions options;
};

TEST_F(Files, TokenizerJsonEncodesAndDecodes) {
  const auto tokenizer = load("tokenizer.json", kTokenizerJson);
  EXPECT_EQ(tokenizer->info().options.type, "HuggingFaceTokenizer");
  EXPECT_EQ(tokenizer->info().vocab_size, 9);
  EXPECT_THAT(tokenizer->prefix_ids(), ElementsAre(6));
  const auto ids = ids_of(*tokenizer, "ab abc</s>");
  EXPECT_THAT(ids, ElementsAre(3, 4, 5, 7));
  EXPECT_EQ(tokenizer->decode(ids), "ab abc</s>");
  EXPECT_THAT([&] { tokenizer->decode(std::vector<std::int64_t>{9}); }, FailsWith("id 9", "9 entries"));
  options.hf_include_special_tokens = false;
  EXPECT_THAT(Tokenizer::load(options)->prefix_ids(), IsEmpty());
}

TEST_F(Files, AnUnknownVersionOfTheLayoutIsRefused) {
  EXPECT_THAT(loading_with("{", R"({"version": "3.0",)"), FailsWith("tokenizer.json", "version \"3.0\""));
}

TEST_F(Files, SpecialIdsComeFromTheSettingsBesideIt) {
  scratch.write("config.json", R"({"time_step_limit": [0.0, Infinity]})");
  EXPECT_FALSE(load("tokenizer.json", kTokenizerJson)->info().eod_id);
  scratch.write("tokenizer_config.json", R"({"model_max_length": 1000000000000000019884624838656,
                                             "eos_token": {"content": "</s>"}, "pad_token": "<pad>"})");
  options.model = scratch.root();
  EXPECT_EQ(Tokenizer::load(options)->info().eod_id, 7);
  options.eod_token = "<pad>";
  const TokenizerInfo info = Tokenizer::load(options)->info();
  EXPECT_THAT((std::vector{info.bos_id, info.eos_id, info.eod_id, info.pad_id}), ElementsAre(6, 7, 8, 8));
  options.eod_token = "<eos>";
  EXPECT_THAT(loading(), FailsWith<UsageError>("--eod-token <eos>"));
  options.eod_token = "";
  EXPECT_FALSE(load("another.json", kTokenizerJson)->info().eod_id);
}

TEST_F(Files, TheHashFollowsTheIdsAndNotTheSpellingOfTheFile) {
  const auto hash_with = [&](const std::string& from, const std::string& to) {
    return load("tokenizer.json", boost::replace_all_copy(kTokenizerJson, from, to))->info().hash;
  };
  const std::string hash = load("bom.json", "\xEF\xBB\xBF" + kTokenizerJson)->info().hash;
  EXPECT_EQ(hash_with("\n", "\r\n"), hash);
  EXPECT_EQ(hash_with(R"("a b")", R"(["a", "b"])"), hash);
  EXPECT_EQ(hash_with("Ġ", "\\u0120"), hash);
  EXPECT_NE(hash_with(R"(, "Ġ ab")", ""), hash);
  EXPECT_NE(hash_with("false", "true"), hash);
  EXPECT_NE(hash_with("<pad>", "<other>"), hash);
}

// `tokenizers` writes the merges last and on lines of their own, and such a list is parsed in parts.
TEST_F(Files, ALongListOfMergesIsReadAlikeInEveryLayout) {
  std::string vocab = R"("a": 0)";
  std::string strings = R"("a 1")";
  std::string pairs = "[\n\"a\",\n\"1\"\n]";
  for (int i = 1; i <= 10'000; ++i) {
    vocab += std::format(R"(, "{0}": {1}, "a{0}": {2})", i, 2 * i - 1, 2 * i);
    if (i == 1) continue;
    strings += std::format(",\n\"a {}\"", i);
    pairs += std::format(",\n[\n\"a\",\n\"{}\"\n]", i);
  }
  const auto hash_with = [&](const std::string& merges, const std::string& after = "}}") {
    const std::string file =
        std::format(R"({{"model": {{"vocab": {{{}}}, "merges": [{}]{})", vocab, merges, after);
    return load("tokenizer.json", file)->info().hash;
  };
  const std::string whole = hash_with(strings);
  EXPECT_EQ(hash_with("\n" + strings), whole);
  EXPECT_EQ(hash_with("\n" + pairs + "\n", "\n}\n}\n"), whole);
  EXPECT_EQ(hash_with("\n" + pairs + ",\n\"#version\""), whole);
  EXPECT_EQ(hash_with("\n" + pairs, R"(}, "added_tokens": []})"), whole);
  EXPECT_EQ(hash_with(strings, "}, \"other\": {\"merges\": [\n\"a 2\"]}}"), whole);
  EXPECT_THAT([&] { hash_with("\n" + strings + ",\n\"a b\""); }, FailsWith("merge 10001"));
  EXPECT_THAT([&] { hash_with("\n" + strings + ",\n"); }, FailsWith("not valid JSON"));
}

TEST_F(Files, UnsupportedFeaturesAreRefusedByName) {
  EXPECT_THAT(loading_with("BPE", "WordLevel"), FailsWith("tokenizer.json", "model WordLevel"));
  EXPECT_THAT(loading_with(R"("dropout": null)", R"("dropout": 0.1)"), FailsWith("dropout"));
  EXPECT_THAT(loading_with(R"(suffix": "")", R"(suffix": "</w>")"), FailsWith("end_of_word_suffix"));
  EXPECT_THAT(loading_with("null", R"({"type": "ByteLevel"})"), FailsWith("normalizer ByteLevel"));
  EXPECT_THAT(loading_with("ByteLevel", "UnicodeScripts"), FailsWith("pre-tokenizer UnicodeScripts"));
  EXPECT_THAT(loading_with("TemplateProcessing", "Future"), FailsWith("post-processor Future"));
  options.type = "MultimodalTokenizer";
  EXPECT_THAT(loading(), FailsWith<UsageError>("MultimodalTokenizer"));
}

TEST_F(Files, DamageIsNamed) {
  EXPECT_THAT(loading_with("]}}", ""), FailsWith("tokenizer.json", "not valid JSON"));
  EXPECT_THAT(loading_with("Ġ ab", "Ġ c"), FailsWith("merge 2", "Ġc", "not in the vocabulary"));
  EXPECT_THAT(loading_with(R"("c": 5)", R"("c": 4)"), FailsWith("id 4", "twice"));
  EXPECT_THAT(loading_with(R"("c": 5)", R"("c": 5000000000)"), FailsWith("5000000000", "limit"));
  EXPECT_THAT(loading_with("[6]", "[60]"), FailsWith("post-processor", "outside the vocabulary"));
  EXPECT_THAT(loading_with("{", "\xFF\xFE{"), FailsWith("not UTF-8"));
  EXPECT_THAT(loading_with("{", "version https://git-lfs.github.com/spec/v1\n"), FailsWith("git lfs pull"));
}

TEST_F(Files, AnyDamageIsRefusedOrStaysInsideTheVocabulary) {
  std::mt19937 random(1);
  for (const auto& [name, good] : {std::pair("tokenizer.json", kTokenizerJson),
                                   {"unigram.json", kUnigramJson},
                                   {"wordpiece.json", kWordPieceJson},
                                   {"bpe.model", sentencepiece_model(2)},
                                   {"unigram.model", sentencepiece_model(1)}}) {
    int loaded = 0;
    for (int round = 0; round < 300; ++round) {
      std::string damaged = good;
      damaged[random() % damaged.size()] =
          random() % 2 == 0 ? good[random() % good.size()] : static_cast<char>(random());
      try {
        const auto tokenizer = load(name, damaged);
        const auto ids = ids_of(*tokenizer, "ab abc <s> é");
        ++loaded;
        EXPECT_NO_THROW(tokenizer->decode(ids));
      } catch (const Error& error) {
        // An error in encoding names no file, since its caller names the record.
        EXPECT_THAT(error.what(),
                    ::testing::AnyOf(::testing::HasSubstr(name), ::testing::HasSubstr("sentencepiece"),
                                     ::testing::HasSubstr("of this text")));
      }
    }
    EXPECT_GT(loaded, 10);
  }
}

TEST_F(Files, VocabAndMergesReadAsWindowsSavesThem) {
  options.vocab_file = scratch.write("vocab.json",
                                     "\xEF\xBB\xBF"
                                     R"({"a": 0, "b": 1, "ab": 2, "#": 3, "##": 4})");
  EXPECT_THAT(loading(), FailsWith<UsageError>("--merge-file"));
  options.merge_file = scratch.write("merges.txt", "\xEF\xBB\xBF#version: 0.2\r\n# # \r\n \r\na b");
  const auto tokenizer = Tokenizer::load(options);
  EXPECT_THAT(ids_of(*tokenizer, "ab##<|endoftext|>"), ElementsAre(2, 4, 5));
  EXPECT_EQ(tokenizer->info().eod_id, 5);
  scratch.write("merges.txt", "#version: 0.2\n# #\n");
  EXPECT_THAT(loading(), FailsWith("merges.txt", "no merge makes 1", "cut"));
  options.model = "gpt2";
  EXPECT_THAT(loading(), FailsWith<UsageError>("name one tokenizer"));
}

TEST_F(Files, SentencePieceModelsOfBothKinds) {
  const auto bpe = load("tokenizer.model.v3", sentencepiece_model(2));
  const auto unigram = load("unigram.model", sentencepiece_model(1));
  EXPECT_THAT(ids_of(*bpe, " ab  xyb"), ElementsAre(2, 6, 4, 0, 6));      // Merges the best pair first.
  EXPECT_THAT(ids_of(*unigram, " ab  xyb"), ElementsAre(4, 3, 4, 0, 6));  // Finds the best sum.
  for (const Tokenizer* tokenizer : {bpe.get(), unigram.get()}) {
    EXPECT_EQ(tokenizer->info().eod_id, 1);
    EXPECT_FALSE(tokenizer->info().bos_id);
    EXPECT_EQ(tokenizer->decode(std::vector<std::int64_t>{2, 4, 3, 1}), "a ab</s>");
  }
  EXPECT_THAT([&] { load("cut.model", sentencepiece_model(2).substr(0, 21)); },
              FailsWith("cut.model", "not a whole"));
  const std::string null_piece = sized(1, sized(1, std::string(1, '\0')));
  EXPECT_THAT([&] { load("null.model", null_piece + sentencepiece_model(1)); }, FailsWith("null.model"));
}

TEST_F(Files, ADamagedCharacterMapIsRefusedWhicheverEngineWouldReadIt) {
  for (const char type : {1, 2, 4}) {
    const auto tokenizer = load("good.model", sentencepiece_model(type) + sentencepiece_map());
    EXPECT_EQ(ids_of(*tokenizer, "a"), ids_of(*tokenizer, "b"));
    EXPECT_THAT([&] { load("bad.model", sentencepiece_model(type) + sentencepiece_map(1 << 30)); },
                FailsWith("bad.model", "character map"));
  }
}

TEST_F(Files, UnigramFindsTheBestSum) {
  const auto tokenizer = load("tokenizer.json", kUnigramJson);
  const auto ids = ids_of(*tokenizer, " AB \n a xyb");
  EXPECT_THAT(ids, ElementsAre(3, 2, 1, 3, 0, 5));
  EXPECT_EQ(tokenizer->decode(ids), "ab a <unk>b");
}

TEST_F(Files, WordPieceTakesTheLongestTokens) {
  const auto tokenizer = load("tokenizer.json", kWordPieceJson);
  const auto ids = ids_of(*tokenizer, "\u00c1BB,a abc");
  EXPECT_THAT(ids, ElementsAre(2, 3, 4, 1, 0));
  EXPECT_EQ(tokenizer->decode(ids), "abb , a [UNK]");
}

TEST_F(Files, ARankFileNeedsItsPatternUnlessItIsKnown) {
  const std::string path = scratch.write("tiktoken.model", rank_lines() + "YWI= 256\r\n");
  for (const auto& [model, type] : {std::pair(path, ""), {scratch.root(), ""}, {path, "TikTokenizer"}}) {
    options = {};
    options.model = model;
    options.type = type;
    EXPECT_THAT(loading(), FailsWith<UsageError>("tiktoken rank file", "--tiktoken-pattern", "kimi"));
    options.tiktoken_pattern = "llama3";
    options.special_tokens = {"<e>"};
    EXPECT_THAT(ids_of(*Tokenizer::load(options), "ab c<e>"), ElementsAre(256, ' ', 'c', 257));
  }
  options.tiktoken_pattern = "lama3";
  EXPECT_THAT(loading(), FailsWith<UsageError>("must be a regex, or one of"));
  for (const char* other_meaning : {R"(\s+$)", R"(\w+)", R"(\d{1,3}+)"}) {
    options.tiktoken_pattern = other_meaning;
    EXPECT_THAT(loading(), FailsWith("split pattern")) << other_meaning;
  }
  options.tiktoken_pattern = "gpt2";
  EXPECT_THAT([&] { load("cut.model", rank_lines() + "YWI"); }, FailsWith("cut.model", "line 257"));
  EXPECT_THAT([&] { load("few.model", "YQ== 0\n"); }, FailsWith("few.model", "byte 0x00 has no token"));
}

TEST_F(Files, AFileOfAnotherKindIsNamed) {
  EXPECT_THAT([&] { load("vocab.txt", "[UNK]\na\n"); }, FailsWith("WordPiece vocabulary", "--vocab-file"));
  EXPECT_THAT([&] { load("list.json", R"([{"token_bytes": "AA=="}])"); }, FailsWith("TikTokenizer"));
  options.type = "Llama2Tokenizer";
  EXPECT_THAT([&] { load("ranks.model", rank_lines()); }, FailsWith("tiktoken rank file"));
  EXPECT_THAT([&] { load("tekken.json", R"({"config": {}})"); }, FailsWith("Mistral's tekken.json"));
}

// XLM-R's folder has such a file, whose ids are all one lower than those of transformers.
TEST_F(Files, AFolderWithOnlyASentencePieceModelDoesNotLeadToOtherIds) {
  scratch.write("sentencepiece.bpe.model", sentencepiece_model(1));
  options.model = scratch.root();
  EXPECT_THAT(loading(), FailsWith("SentencePiece model", "can differ", "save_pretrained"));
}

TEST_F(Files, NullTokenizerNeverWrapsAnId) {
  options.type = "NullTokenizer";
  EXPECT_THAT(loading(), FailsWith<UsageError>("--vocab-size"));
  options.vocab_size = 10;
  const auto tokenizer = Tokenizer::load(options);
  EXPECT_THAT(ids_of(*tokenizer, "0 9 3\n"), ElementsAre(0, 9, 3));
  for (const char* text : {"", "1  2", "10", "-1", "x", "65537"}) {
    EXPECT_THAT([&] { ids_of(*tokenizer, text); }, FailsWith("from 0 to 9")) << text;
  }
}

TEST(Hub, OnlyPlainNamesAreSought) {
  for (const char* name : {"gpt2", "Qwen/Qwen3-8B", "meta-llama/Llama-3.1-8B"})
    EXPECT_TRUE(is_hub_name(name)) << name;
  for (const char* path :
       {"/data/t", "./t", "a/b/c", "a/..", "t/tokenizer.json", "t.model", "a b", "a?b", "t/"}) {
    EXPECT_FALSE(is_hub_name(path)) << path;
  }
}

}  // namespace
}  // namespace dcp::test
