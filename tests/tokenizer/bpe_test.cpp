#include <format>
#include <map>
#include <set>
#include <thread>

#include "support/cpp/scratch.h"
#include "tokenizer/bpe/byte_alphabet.h"
#include "tokenizer/bpe/ranked_merges.h"
#include "tokenizer/hard_text.h"
#include "tokenizer/subword_tokenizer.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp::test {
namespace {

using Ids = std::vector<std::int32_t>;

// A model with random merges of pairs that occur in hard text, and the definition of BPE to check against.
class RandomModel {
 public:
  RandomModel(bool byte_level, int merge_count) : byte_level_(byte_level) {
    std::mt19937 random(1);
    for (int byte = 0; byte < 256; ++byte) {
      add(byte_level ? spelt(std::string(1, static_cast<char>(byte))) : std::format("<0x{:02X}>", byte));
    }
    if (!byte_level) {
      for (const char* c :
           {"\u2581", "a", "b", "T", "h", "e", "'", "s", "1", "2", "\n", "中", "文", "и", "р"})
        add(c);
    }
    while (std::ssize(merges_) < merge_count) {
      const Ids ids = encode_word(hard_text(random, 4));
      const std::size_t at = random() % ids.size();
      if (at + 1 == ids.size() || (!byte_level && std::min(ids[at], ids[at + 1]) < 256)) continue;
      const auto rank = static_cast<std::int32_t>(merges_.size());
      merges_[{ids[at], ids[at + 1]}] = {ids[at], ids[at + 1], rank,
                                         add(tokens_[ids[at]] + tokens_[ids[at + 1]])};
    }
  }

  BpeParts parts() const {
    BpeParts parts;
    for (const auto& [token, id] : ids_) parts.spec.vocabulary.add(token, id);
    for (const auto& [pair, merge] : merges_) parts.spec.merges.push_back(merge);
    parts.spec.byte_fallback = !byte_level_;
    return parts;
  }

  Ids encode_word(std::string_view word) const {
    Ids ids;
    utf8::for_each(word, [&](char32_t, std::string_view c) {
      const auto known = byte_level_ ? ids_.end() : ids_.find(c == " " ? "\u2581" : std::string(c));
      if (known != ids_.end()) return ids.push_back(known->second);
      for (const char byte : c) ids.push_back(static_cast<std::uint8_t>(byte));
    });
    while (true) {
      const Merge* best = nullptr;
      std::size_t place = 0;
      for (std::size_t i = 0; i + 1 < ids.size(); ++i) {
        const auto found = merges_.find({ids[i], ids[i + 1]});
        if (found == merges_.end() || (best != nullptr && best->rank <= found->second.rank)) continue;
        best = &found->second;
        place = i;
      }
      if (best == nullptr) return ids;
      ids[place + 1] = best->result;
      ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(place));
    }
  }

 private:
  static std::string spelt(const std::string& bytes) {
    std::string token;
    byte_alphabet::encode(bytes, token);
    return token;
  }

  std::int32_t add(const std::string& token) {
    const auto [entry, is_new] = ids_.try_emplace(token, tokens_.size());
    if (is_new) tokens_.push_back(token);
    return entry->second;
  }

  bool byte_level_;
  std::vector<std::string> tokens_;
  std::map<std::string, std::int32_t> ids_;
  std::map<std::pair<std::int32_t, std::int32_t>, Merge> merges_;
};

// Without a pattern, each text is one word.
std::unique_ptr<Tokenizer> byte_level(const RandomModel& model, std::string_view pattern = {}) {
  BpeParts parts = model.parts();
  if (!pattern.empty()) {
    parts.chain.find_tokens(
        {{.text = "<x>", .id = 1, .strip_left = true}, {.text = "b'", .id = 2, .single_word = true}});
    parts.chain.normalize_unicode("NFC");
    for (const std::string_view regex : known_pattern(pattern).regexes) parts.chain.split_on_regex(regex);
  }
  parts.chain.byte_level();
  return make_tokenizer(std::move(parts), {});
}

std::unique_ptr<Tokenizer> sentencepiece_style(const RandomModel& model) {
  BpeParts parts = model.parts();
  parts.chain.prepend({"\u2581"});
  parts.chain.replace(" ", "\u2581");
  return make_tokenizer(std::move(parts), {});
}

Ids encode(Encoder& encoder, std::string_view text) {
  TokenBuffer out;
  encoder.encode(Padded(text).text(), out);
  return {out.ids().begin(), out.ids().end()};
}

TEST(Bpe, EveryVectorTargetMergesAsDefinedAndRemembersRightly) {
  const RandomModel model(true, 600);
  const auto tokenizer = byte_level(model);
  std::mt19937 random(2);
  on_every_vector_target([&] {
    const auto encoder = tokenizer->make_encoder();
    for (int round = 0; round < 150; ++round) {
      const std::string word = hard_text(random, round % 15 == 0 ? 130 : 12);
      const Ids expected = model.encode_word(word);
      ASSERT_EQ(encode(*encoder, word), expected) << word;
      ASSERT_EQ(encode(*encoder, word), expected) << word;
    }
  });
}

TEST(Bpe, CuttingWhereNoMergeCrossesChangesNothing) {
  const RandomModel model(false, 150);
  const auto tokenizer = sentencepiece_style(model);
  const auto encoder = tokenizer->make_encoder();
  std::mt19937 random(3);
  for (int round = 0; round < 1500; ++round) {
    const std::string text = hard_text(random, 25);
    ASSERT_EQ(encode(*encoder, text), model.encode_word(" " + text)) << text;
  }
}

TEST(Bpe, PartsOfATextGiveTheIdsOfTheWhole) {
  const RandomModel bytes(true, 600);
  std::vector<std::unique_ptr<Tokenizer>> tokenizers;
  for (const KnownPattern& known : known_patterns()) tokenizers.push_back(byte_level(bytes, known.name));
  tokenizers.push_back(sentencepiece_style(RandomModel(false, 150)));
  std::mt19937 random(4);
  for (const auto& tokenizer : tokenizers) {
    const auto encoder = tokenizer->make_encoder();
    int cuts = 0;
    for (int round = 0; round < 1000; ++round) {
      const Padded padded(hard_text(random, 40));
      const std::string_view text = padded.text();
      TokenBuffer parts;
      std::size_t end = tokenizer->next_cut(text, 0);
      encoder->encode(text.substr(0, end), parts);
      for (std::size_t start = end; start < text.size(); start = end, ++cuts) {
        end = tokenizer->next_cut(text, start + 1);
        encoder->encode_after_cut(text.substr(start, end - start), parts);
      }
      ASSERT_THAT(encode(*encoder, text), ::testing::ElementsAreArray(parts.ids())) << text;
    }
    EXPECT_GT(cuts, 500);
  }
}

// Enough distinct words, short and long, to make the shared table grow, fill and start again.
TEST(Bpe, ThreadsThatShareACacheAgreeThroughItsWholeLife) {
  const auto tokenizer = byte_level(RandomModel(true, 0), "gpt2");
  const auto work = [&](unsigned seed) {
    const auto encoder = tokenizer->make_encoder();
    std::mt19937 random(seed);
    for (int round = 0; round < 160; ++round) {
      std::string text;
      while (text.size() < 50'000) {
        text += ' ';
        for (auto size = 1 + random() % (round % 2 == 0 ? 5 : 200); size > 0; --size)
          text += static_cast<char>('c' + random() % 24);
      }
      ASSERT_TRUE(std::ranges::equal(encode(*encoder, text), text));  // Without merges, ids are bytes.
    }
  };
  const std::jthread first(work, 5);
  const std::jthread second(work, 6);
}

TEST(WordCache, GrowsOnceAndThenStartsAgain) {
  WordCache cache;
  std::shared_ptr<WordTable> table;
  cache.renew(table);
  const WordEntry entry{.key = {0xFFFF'FFFF'FFFF'FF61, UINT64_MAX}, .ids = {}};
  const std::uint64_t hash = WordTable::hash_of_short(entry.key);
  ASSERT_TRUE(table->add({&entry, 1}, std::array{WordTable::NewRecord{hash, 0}}));
  std::set<int> sizes_with_word;
  for (; table->find(hash, entry.key, "a") != table->none(); cache.renew(table))
    ASSERT_TRUE(sizes_with_word.insert(table->bits()).second);
  EXPECT_THAT(sizes_with_word, ::testing::ElementsAre(16, 21));
}

// A key and an unused entry both hold zeros, and a long word shares its key with others that start alike.
TEST(WordCache, TellsApartWordsThatLookAlike) {
  const auto tokenizer = byte_level(RandomModel(true, 0));
  on_every_vector_target([&] {
    const auto encoder = tokenizer->make_encoder();
    for (int pass = 0; pass < 2; ++pass) {
      for (std::size_t size = 1; size < 300; ++size) {
        for (const std::string& word : {std::string(size, '\0'), std::string(size - 1, '\0') + 'a'})
          ASSERT_TRUE(std::ranges::equal(encode(*encoder, word), word)) << size;
      }
    }
  });
}

// The cache holds the ids of a large vocabulary in 4 bytes, and an added token may lie past a small one.
TEST(WordCache, KeepsIdsAboveSixteenBits) {
  for (const std::int32_t first_id : {0, 65'400, kMaxTokens - 256}) {
    BpeParts parts;
    for (int byte = 0; byte < 256; ++byte) {
      std::string token;
      byte_alphabet::encode(std::string(1, static_cast<char>(byte)), token);
      parts.spec.vocabulary.add(token, first_id + byte);
    }
    parts.chain.find_tokens({{.text = "!", .id = 70'000}});
    parts.chain.byte_level();
    const auto tokenizer = make_tokenizer(std::move(parts), {});
    const auto encoder = tokenizer->make_encoder();
    const std::string text = "z!zz!zzz!zzzz!zzzzz!zzzzzzz!zzzzzzzz!~~~~";
    Ids expected;
    for (const char c : text) expected.push_back(c == '!' ? 70'000 : first_id + c);
    EXPECT_EQ(encode(*encoder, text), expected);
    EXPECT_EQ(encode(*encoder, text), expected);
  }
}

TEST(Bpe, ABatchGivesEachTextItsOwnIds) {
  std::mt19937 random(7);
  for (const auto& tokenizer :
       {byte_level(RandomModel(true, 300), "llama3"), sentencepiece_style(RandomModel(false, 150))}) {
    const auto batched = tokenizer->make_encoder();
    const auto alone = tokenizer->make_encoder();
    for (int round = 0; round < 10; ++round) {
      std::vector<std::string> texts(random() % 200);
      EncodedTexts batch;
      for (std::string& text : texts) {
        if (random() % 8 != 0) text = hard_text(random, random() % 20 == 0 ? 1000 : 30);
        batched->add_to_batch(Padded(text).text(), batch);
      }
      batched->finish_batch();
      Ids ids;
      std::vector<std::size_t> ends;
      for (const std::string& text : texts) {
        ids.append_range(encode(*alone, text));
        ends.push_back(ids.size());
      }
      ASSERT_EQ(batch.ends, ends);
      ASSERT_TRUE(std::ranges::equal(batch.ids.ids(), ids));
    }
  }
}

// With so many pairs some buckets overflow. Pairs repeat, and ranks are shared by merges of different
// results.
TEST(MergeTable, FindsTheLastMergeOfEveryPair) {
  std::mt19937 random(8);
  const auto some_id = [&] {
    return static_cast<std::int32_t>(random() % 20 << 9 * (random() % 3) | random() % 8);
  };
  std::vector<Merge> merges(10'000);
  std::map<std::pair<std::int32_t, std::int32_t>, Merge> expected;
  for (Merge& merge : merges) {
    merge = {some_id(), some_id(), static_cast<std::int32_t>(random() % 20'000), some_id()};
    expected[{merge.left, merge.right}] = merge;
  }
  const MergeTable table(merges, 20 << 18);
  for (const auto& [pair, merge] : expected) {
    ASSERT_EQ(table.priority(merge.left, merge.right), kNoRank - merge.rank);
    ASSERT_EQ(table.result(merge.left, merge.right, kNoRank - merge.rank).id, merge.result);
    const std::int32_t other = some_id();
    ASSERT_EQ(table.priority(other, merge.right) != 0, expected.contains({other, merge.right}));
  }
}

TEST(Bpe, RanksGiveEveryWayToMakeATokenFromTwo) {
  std::mt19937 random(9);
  Vocabulary vocabulary;
  Ids ranks;
  while (ranks.size() < 600) {
    std::string token;
    for (auto size = 1 + random() % 7; size > 0; --size) token += std::array{"a", "b", "é"}[random() % 3];
    if (vocabulary.find(token) != kNoToken) continue;
    vocabulary.append(token);
    ranks.push_back(random() % 10 == 0 ? kNoRank : static_cast<std::int32_t>(random() % 1000));
  }
  std::vector<Ids> expected;
  for (std::int32_t id = 0; id < vocabulary.id_limit(); ++id) {
    for (std::size_t cut = 1; cut < vocabulary.token(id).size(); ++cut) {
      const Ids ids = {vocabulary.find(vocabulary.token(id).substr(0, cut)),
                       vocabulary.find(vocabulary.token(id).substr(cut)), id};
      if (std::ranges::all_of(ids,
                              [&](std::int32_t each) { return each != kNoToken && ranks[each] != kNoRank; }))
        expected.push_back({ids[0], ids[1], ranks[id], id});
    }
  }
  std::vector<Ids> found;
  for (const Merge& merge : merges_from_ranks(vocabulary, ranks))
    found.push_back({merge.left, merge.right, merge.rank, merge.result});
  EXPECT_EQ(found, expected);

  // Trying every cut of this token would take minutes.
  vocabulary.append(std::string(4'000'000, 'c'));
  ranks.push_back(0);
  EXPECT_EQ(merges_from_ranks(vocabulary, ranks).size(), expected.size());
}

// A quadratic algorithm would take hours here.
TEST(Bpe, AMillionEqualCharactersFinish) {
  const auto tokenizer = byte_level(RandomModel(true, 600), "o200k");
  const auto encoder = tokenizer->make_encoder();
  for (const std::string_view unit : {"a", " ", "\u0323"}) {
    std::string text;
    for (int i = 0; i < 1'000'000; ++i) text += unit;
    const Ids ids = encode(*encoder, text);
    EXPECT_LT(ids.size(), text.size());
    EXPECT_TRUE(tokenizer->decode(std::vector<std::int64_t>(ids.begin(), ids.end())) == text);
  }
}

// The hashes of the first two agree in all the bits that a small table keeps.
TEST(Vocabulary, TellsApartTokensOfTheSameHash) {
  const std::array<std::string_view, 3> tokens = {"17158716", "3604313", "absent"};
  Vocabulary vocabulary;
  vocabulary.add(tokens[0], 5);
  EXPECT_EQ(vocabulary.find(tokens[1]), kNoToken);
  vocabulary.add(tokens[1], 7);
  Ids ids(tokens.size());
  vocabulary.find_expected(tokens, ids);
  EXPECT_EQ(ids, (Ids{5, 7, kNoToken}));
  EXPECT_THROW(vocabulary.add(tokens[1], 8), Error);
}

}  // namespace
}  // namespace dcp::test
