#include "corpus/masked_text.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <print>

#include "common/decoded_text.h"
#include "dcp/internal/joined.h"

namespace dcp::tools {
namespace {

struct MaskedSpan {
  std::string text;
  bool supervised;
};

// SentencePiece drops the space that opens a text, so a span is decoded together with the token before it.
std::string decode_span(const Tokenizer& tokenizer, std::span<const std::int64_t> ids, std::size_t begin,
                        std::size_t end) {
  if (begin > 0) {
    const std::string before = tokenizer.decode(ids.subspan(begin - 1, 1));
    const std::string both = tokenizer.decode(ids.subspan(begin - 1, end - begin + 1));
    if (both.starts_with(before)) return both.substr(before.size());
  }
  return tokenizer.decode(ids.subspan(begin, end - begin));
}

std::vector<MaskedSpan> split_into_spans(const MaskedConversation& conversation, const Tokenizer* tokenizer) {
  const std::span<const std::int64_t> ids = conversation.ids;
  std::vector<MaskedSpan> spans;
  for (std::size_t begin = 0, end = 0; begin < ids.size(); begin = end) {
    while (end < ids.size() && conversation.loss_mask[end] == conversation.loss_mask[begin]) ++end;
    spans.push_back({tokenizer != nullptr ? decode_span(*tokenizer, ids, begin, end)
                                          : joined(ids.subspan(begin, end - begin), " "),
                     conversation.loss_mask[begin] != 0});
  }
  return spans;
}

bool uses_color() {
  const char* const no_color = std::getenv("NO_COLOR");
  const char* const terminal = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) == 1 && (no_color == nullptr || *no_color == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

void print_masked(std::span<const MaskedConversation> conversations, const Tokenizer* tokenizer,
                  bool is_pair) {
  const auto [opening, closing] = uses_color() ? std::pair("\x1b[32m", "\x1b[0m") : std::pair("[[", "]]");
  for (const MaskedConversation& conversation : conversations) {
    if (is_pair) std::println("--- {}", &conversation == conversations.data() ? "chosen" : "rejected");
    std::string text;
    for (const MaskedSpan& span : split_into_spans(conversation, tokenizer)) {
      if (tokenizer == nullptr && !text.empty()) text += ' ';
      text += span.supervised ? opening + shown_document(span.text) + closing : shown_document(span.text);
    }
    std::println("{}", text);
  }
}

Json describe_masked(std::span<const MaskedConversation> conversations, const Tokenizer* tokenizer) {
  Json list = Json::array();
  for (const MaskedConversation& conversation : conversations) {
    Json spans;
    if (tokenizer != nullptr) {
      for (const MaskedSpan& span : split_into_spans(conversation, tokenizer))
        spans.push_back({{"text", span.text}, {"supervised", span.supervised}});
    }
    list.push_back({{"tokens", conversation.ids}, {"loss_mask", conversation.loss_mask}, {"spans", spans}});
  }
  return list;
}

}  // namespace dcp::tools
