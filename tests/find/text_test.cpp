// A search against decoding each document and looking through the text, for every kind of tokenizer.
#include <format>
#include <random>
#include <set>
#include <tuple>

#include "dcp/dataset_writer.h"
#include "dcp/tokenizer.h"
#include "find/all_hits.h"
#include "support/cpp/scratch.h"
#include "tokenizer/example_files.h"

namespace dcp::test {
namespace {

using Ids = std::vector<std::int64_t>;
// The document, the offset in its text, the query and the size.
using Place = std::tuple<std::int64_t, std::size_t, std::size_t, std::size_t>;

std::string sentencepiece_with_bytes(char model_type, bool removes_spaces) {
  std::string model = sentencepiece_model(model_type) + sized(1, sized(1,
                                                                       "\u2581"
                                                                       "a-piece-of-many-bytes") +
                                                                     "\x18\x04");
  for (int byte = 0; byte < 256; ++byte)
    model += sized(1, sized(1, std::format("<0x{:02X}>", byte)) + "\x18\x06");
  return model + sized(2, "\x98\x02\x01") + sized(3, {'\x20', static_cast<char>(removes_spaces)});
}

TokenizerOptions tokenizer_of_kind(const std::string& kind, const Scratch& scratch) {
  TokenizerOptions options;
  if (kind == "ByteTokenizer" || kind == "NullTokenizer") {
    options.type = kind;
    if (kind == "NullTokenizer") options.vocab_size = 12;
  } else if (kind.starts_with("SentencePiece")) {
    const char model_type = kind.contains("Bpe") ? 2 : 1;
    options.model =
        scratch.write("t.model", sentencepiece_with_bytes(model_type, kind.ends_with("Trimming")));
  } else {
    options.model = scratch.write("tokenizer.json", kind == "Unigram"     ? kUnigramJson
                                                    : kind == "WordPiece" ? kWordPieceJson
                                                                          : kTokenizerJson);
  }
  return options;
}

std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto word : text | std::views::split(' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

// At each offset, the longest stretch of enough words, unless it goes on from the word before it.
void add_word_hits(std::string_view text, std::string_view query, std::size_t run,
                   std::map<std::size_t, std::size_t>& sizes) {
  const std::vector<std::string_view> words = words_in(query);
  run = std::min(run, words.size());
  const auto stretch = [&](std::size_t first, std::size_t last) {
    return std::string_view(words[first].begin(), words[last].end());
  };
  for (std::size_t first = 0; run > 0 && first + run <= words.size(); ++first) {
    for (std::size_t at = 0; (at = text.find(stretch(first, first + run - 1), at)) != std::string::npos;
         ++at) {
      if (first > 0 &&
          text.substr(0, at).ends_with(std::string_view(words[first - 1].begin(), words[first].begin())))
        continue;
      for (std::size_t last = first + run - 1;
           last < words.size() && text.substr(at).starts_with(stretch(first, last)); ++last)
        sizes[at] = std::max(sizes[at], stretch(first, last).size());
    }
  }
}

class TextSearch : public ::testing::TestWithParam<std::string> {
 protected:
  TextSearch() {
    options_.tokenizer = tokenizer_of_kind(GetParam(), scratch_);
    tokenizer_ = Tokenizer::load(options_.tokenizer);
    options_.datasets = {scratch_ / "d"};
  }

  std::size_t below(std::size_t bound) { return random_() % bound; }

  // Any order of ids is allowed, but byte tokens spell whole characters.
  Ids random_document(std::size_t tokens) {
    const std::int64_t size = tokenizer_->info().vocab_size;
    Ids ids;
    while (ids.size() < tokens) {
      if (size < 256) {
        ids.push_back(below(size));
      } else if (size > 257 && below(4) != 0) {
        ids.push_back(below(size - 256));
      } else if (size == 257 && below(50) == 0) {
        ids.push_back(256);
      } else {
        for (const std::uint8_t byte :
             std::string_view(std::array{" ", "a", "b", "\u00E9", "\U0001F30A"}[below(5)]))
          ids.push_back(byte + (size == 257 ? 0 : size - 256));
      }
    }
    return ids;
  }

  template <typename Token>
  void write(DType dtype, std::size_t count, std::size_t longest) {
    DatasetWriter writer(options_.datasets[0], dtype);
    documents_.clear();
    texts_.clear();
    for (std::size_t i = 0; i < count; ++i) {
      const Ids& ids = documents_.emplace_back(random_document(below(i % 5 == 0 ? longest : 6)));
      texts_.push_back(tokenizer_->decode(ids));
      const std::vector<Token> stored(ids.begin(), ids.end());
      const std::size_t cut = below(ids.size() + 1);
      if (!ids.empty()) writer.add_sequence<Token>(std::span(stored).first(cut));
      if (cut < ids.size()) writer.add_sequence<Token>(std::span(stored).subspan(cut));
      writer.end_document();
    }
    writer.finish();
  }

  // Queries are cut at any byte, and some span two documents or have a byte changed.
  void choose_queries(std::size_t count, std::size_t shortest, std::size_t longest) {
    const std::string all = texts_ | std::views::join | std::ranges::to<std::string>();
    options_.queries.clear();
    while (options_.queries.size() < count) {
      const std::size_t size = shortest + below(longest - shortest + 1);
      std::string text =
          below(4) == 0 ? texts_[below(texts_.size())].substr(0, size) : all.substr(below(all.size()), size);
      if (text.size() < shortest || words_in(text).empty()) continue;
      if (below(4) == 0) text[below(text.size())] = 'b';
      options_.queries.push_back({text});
    }
  }

  std::set<Place> expected_places() const {
    std::set<Place> places;
    for (const auto& [document, text] : texts_ | std::views::enumerate) {
      for (std::size_t query = 0; query < options_.queries.size(); ++query) {
        const std::string& wanted = options_.queries[query].text;
        std::map<std::size_t, std::size_t> sizes;
        if (options_.words > 0) add_word_hits(text, wanted, options_.words, sizes);
        for (std::size_t at = 0; options_.words == 0 && (at = text.find(wanted, at)) != std::string::npos;
             ++at)
          sizes[at] = wanted.size();
        for (const auto& [offset, size] : sizes) places.emplace(document, offset, query, size);
      }
    }
    return places;
  }

  // Returns where the text of each of a document's tokens ends.
  std::vector<std::size_t> token_ends(const Ids& ids) const {
    std::vector<std::size_t> ends;
    std::string text;
    for (bool at_start = true; const std::int64_t id : ids) {
      at_start = tokenizer_->decode_token(id, at_start, text);
      ends.push_back(text.size());
    }
    return ends;
  }

  void check_search() {
    Search search(options_);
    const std::vector<Hit> hits = all_hits(search);
    const std::set<Place> places = expected_places();
    ASSERT_EQ(hits.size(), places.size());
    std::vector<QueryCount> counts(options_.queries.size());
    std::set<std::pair<std::size_t, std::int64_t>> counted_documents;
    std::map<std::int64_t, std::vector<std::size_t>> ends_by_document;
    for (const auto& [hit, place] : std::views::zip(hits, places)) {
      const auto [document, offset, query, size] = place;
      ASSERT_EQ(std::tuple(hit.document, hit.query, hit.match_size), std::tuple(document, query, size));
      const std::string& text = texts_[document];
      ASSERT_EQ(hit.context, text.substr(offset - hit.match_offset, hit.context.size()));
      const std::size_t most = options_.context_bytes;
      const std::size_t after = hit.context.size() - hit.match_offset - size;
      ASSERT_LE(std::min(most, offset) - hit.match_offset, 3U);
      ASSERT_LE(std::min(most, text.size() - offset - size) - after, 3U);

      std::vector<std::size_t>& ends = ends_by_document[document];
      if (ends.empty()) ends = token_ends(documents_[document]);
      ASSERT_EQ(hit.first_token, std::ranges::upper_bound(ends, offset) - ends.begin());
      ASSERT_EQ(hit.first_token + hit.tokens - 1,
                std::ranges::lower_bound(ends, offset + size) - ends.begin());
      ++counts[query].hits;
      counts[query].documents += counted_documents.emplace(query, document).second ? 1 : 0;
    }
    EXPECT_TRUE(search.counts() == counts);
    EXPECT_EQ(search.done_bytes(), search.total_bytes());
    hits_checked_ += hits.size();
  }

  std::mt19937 random_{7};
  Scratch scratch_;
  FindOptions options_;
  std::unique_ptr<Tokenizer> tokenizer_;
  std::vector<Ids> documents_;
  std::vector<std::string> texts_;
  std::size_t hits_checked_ = 0;
};

TEST_P(TextSearch, FindsWhatDecodingFinds) {
  write<std::uint16_t>(DType::kUInt16, 100, 100);
  for (const std::size_t count : {1, 1, 20}) {
    choose_queries(count, 1, 8);
    check_search();
  }
  write<std::int32_t>(DType::kInt32, 12, 9000);
  for (const int context_bytes : {0, 3, 9, 0, 40, 9}) {
    options_.context_bytes = context_bytes;
    choose_queries(1 + below(3), 8, 8 + below(40));
    check_search();
  }
  choose_queries(60, 9, 70);
  check_search();
  options_.words = 5;
  choose_queries(4, 30, 90);
  check_search();
  EXPECT_GT(hits_checked_, 200U);
}

INSTANTIATE_TEST_SUITE_P(, TextSearch,
                         ::testing::Values("ByteLevelBpe", "Unigram", "WordPiece", "SentencePieceBpe",
                                           "SentencePieceUnigram", "SentencePieceUnigramTrimming",
                                           "ByteTokenizer", "NullTokenizer"),
                         [](const auto& kind) { return kind.param; });

using LargeSearch = TextSearch;

// The dataset has several parts, and each part pauses because it has too many hits.
TEST_P(LargeSearch, KeepsTheOrderOfManyHits) {
  write<std::int64_t>(DType::kInt64, 50, 60'000);
  options_.queries = {{"ab"}, {texts_[5].substr(0, 10'000)}};
  options_.context_bytes = 200;
  check_search();
  EXPECT_GT(hits_checked_, 20'000U);
}

INSTANTIATE_TEST_SUITE_P(, LargeSearch, ::testing::Values("WordPiece"),
                         [](const auto& kind) { return kind.param; });

TEST(FailedSearch, NamesTheDocumentAndDoesNotGoOn) {
  const Scratch scratch;
  DatasetWriter writer(scratch / "d", DType::kInt32);
  for (const std::int32_t id : {97, -1, 97}) {
    writer.add_sequence<std::int32_t>(std::array{97, id});
    writer.end_document();
  }
  writer.finish();
  FindOptions options;
  options.queries.push_back({"a"});
  options.datasets = {scratch / "d"};
  options.tokenizer.type = "ByteTokenizer";
  Search search(options);
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT([&] { search.advance(); }, FailsWith("/d, document 1: id -1 is outside"));
    EXPECT_FALSE(search.is_done());
  }
}

}  // namespace
}  // namespace dcp::test
