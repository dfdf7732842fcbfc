#include "chat/span_encoder.h"

#include <random>

#include "support/cpp/scratch.h"

namespace dcp::test {
namespace {

constexpr std::int32_t kStart = 300, kPair = 301, kTurn = 302;

// A token for each byte, and one for "ab". It marks the start of a text, so that a wrong cut shows.
class PairTokenizer final : public Tokenizer {
 public:
  PairTokenizer() { info_.vocab_size = kTurn + 1; }

  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<PairEncoder>(encoded_bytes);
  }
  std::size_t next_cut(std::string_view text, std::size_t from) const override {
    return std::min(text.find(' ', from), text.size());
  }
  std::optional<std::int32_t> find_token(std::string_view token) const override {
    return token == "<t>" ? std::optional(kTurn) : std::nullopt;
  }

  mutable std::size_t encoded_bytes = 0;

 private:
  struct PairEncoder final : Encoder {
    explicit PairEncoder(std::size_t& given_bytes) : bytes(given_bytes) {}
    void encode(std::string_view text, TokenBuffer& out) override {
      out.push_back(kStart);
      encode_after_cut(text, out);
    }
    void encode_after_token(std::string_view text, TokenBuffer& out) override { encode_after_cut(text, out); }
    void encode_after_cut(std::string_view text, TokenBuffer& out) override {
      bytes += text.size();
      for (; !text.empty(); text.remove_prefix(text.starts_with("ab") ? 2 : 1))
        out.push_back(text.starts_with("ab") ? kPair : text[0]);
    }
    std::size_t& bytes;
  };

  std::string decode_checked(std::span<const std::int64_t>) const override { return {}; }
};

class Spans : public ::testing::Test {
 protected:
  PairTokenizer tokenizer;
  ControlTokens controls{tokenizer, {"<t>"}};
  std::unique_ptr<Encoder> encoder = tokenizer.make_encoder();
  EncodedChats out;
  SpanEncoder spans{tokenizer, controls, *encoder, out};
};

TEST_F(Spans, OnlyMarkupWritesControlTokens) {
  spans.add_markup("<t><t");
  spans.add_markup(">");
  spans.add_text("<t>", true);
  spans.add_markup("<t>", true);
  spans.finish();
  EXPECT_THAT(out.ids.ids(), ::testing::ElementsAre(kTurn, '<', 't', '>', '<', 't', '>', kTurn));
  EXPECT_THAT(out.flags, ::testing::ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
}

TEST_F(Spans, ManySeamsInOneStretchGiveTheWholeTextsIdsInLinearWork) {
  std::mt19937 chance(1);
  std::string text;
  std::string byte_flags;
  for (int span = 0; span < 4000; ++span) {
    std::string part(2 + chance() % (span % 7 == 0 ? 400 : 6), ' ');
    for (char& c : part) c = "ab "[chance() % 3];
    spans.add_text(part, span % 2 == 1);
    text += part;
    byte_flags.append(part.size(), static_cast<char>(span % 2));
  }
  spans.finish();
  std::vector<std::int32_t> ids = {kStart};
  std::string flags(1, '\0');
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_pair = text.compare(at, 2, "ab") == 0;
    ids.push_back(is_pair ? kPair : text[at]);
    flags += byte_flags[at];
    if (is_pair) flags.back() = std::max(flags.back(), byte_flags[++at]);
  }
  EXPECT_TRUE(std::ranges::equal(out.ids.ids(), ids));
  EXPECT_TRUE(out.flags == flags);
  EXPECT_LT(tokenizer.encoded_bytes, 3 * text.size());
}

}  // namespace
}  // namespace dcp::test
