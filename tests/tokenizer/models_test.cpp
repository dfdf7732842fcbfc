#include <gmock/gmock.h>

#include <map>

#include "support/cpp/scratch.h"
#include "tokenizer/example_files.h"
#include "tokenizer/hard_text.h"
#include "tokenizer/models/token_trie.h"

namespace dcp::test {
namespace {

TEST(TokenTrie, FindsExactlyTheTokensThatATextStartsWith) {
  std::mt19937 random(1);
  const auto random_bytes = [&](unsigned alphabet) {
    std::string bytes(random() % 6, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % alphabet * 255);
    return bytes;
  };
  for (const unsigned alphabet : {1, 3, 20, 256}) {
    Vocabulary vocabulary;
    std::map<std::string, std::int32_t> ids;
    for (std::int32_t id = 0; id < 5000; ++id) {
      const std::string token = random_bytes(alphabet);
      vocabulary.append(token);
      ids[token] = id;
    }
    const TokenTrie trie = TokenTrie::of(vocabulary);
    for (std::int32_t id = 0; id < 5000; ++id) {
      const std::string text = std::string(vocabulary.token(id)) + random_bytes(alphabet);
      std::map<std::size_t, std::int32_t> expected;
      std::map<std::size_t, std::int32_t> found;
      for (std::size_t size = 1; size <= text.size(); ++size) {
        if (const auto token = ids.find(text.substr(0, size)); token != ids.end())
          expected[size] = token->second;
      }
      trie.for_each_prefix(trie.root(), text,
                           [&](std::size_t size, std::int32_t token) { found[size] = token; });
      ASSERT_EQ(found, expected);
    }
  }
}

TEST(Models, PartsOfATextGiveTheIdsOfTheWhole) {
  const Scratch scratch;
  std::mt19937 random(2);
  for (const std::string& file : {kUnigramJson, kWordPieceJson}) {
    TokenizerOptions options;
    options.model = scratch.write("tokenizer.json", file);
    const auto tokenizer = Tokenizer::load(options);
    const auto encoder = tokenizer->make_encoder();
    int cuts = 0;
    for (int round = 0; round < 1000; ++round) {
      const Padded padded(hard_text(random, 40));
      const std::string_view text = padded.text();
      const std::size_t cut = tokenizer->next_cut(text, random() % text.size());
      TokenBuffer whole;
      TokenBuffer parts;
      encoder->encode(text, whole);
      encoder->encode(text.substr(0, cut), parts);
      encoder->encode_after_cut(text.substr(cut), parts);
      ASSERT_THAT(whole.ids(), ::testing::ElementsAreArray(parts.ids())) << text;
      cuts += cut < text.size() ? 1 : 0;
    }
    EXPECT_GT(cuts, 50);
  }
}

TEST(Models, UnigramGoesOnAfterATextThatItCannotEncode) {
  const Scratch scratch;
  TokenizerOptions options;
  options.model = scratch.write("tokenizer.json", R"({"model": {"vocab": [["a", -1.0], ["bbbbbb", -1.0]]}})");
  const auto tokenizer = Tokenizer::load(options);
  const auto encoder = tokenizer->make_encoder();
  EncodedTexts batch;
  encoder->add_to_batch(Padded("aa").text(), batch);
  EXPECT_THAT([&] { encoder->add_to_batch(Padded("?bbbbbb").text(), batch); }, FailsWith("unk_id"));
  encoder->finish_batch();
  EXPECT_THAT(batch.ends, ::testing::ElementsAre(2));
  TokenBuffer ids;
  encoder->encode(Padded("a").text(), ids);
  EXPECT_THAT(ids.ids(), ::testing::ElementsAre(0));
}

}  // namespace
}  // namespace dcp::test
