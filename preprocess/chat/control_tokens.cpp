#include "chat/control_tokens.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "dcp/error.h"

namespace dcp {
namespace {

AddedToken find_turn_token(const Tokenizer& tokenizer, const std::string& text) {
  const std::optional<std::int32_t> id = tokenizer.find_token(text);
  if (!id) {
    throw UsageError(std::format(
        "this chat format needs the token {}, which the tokenizer lacks. Choose the model's own format, or "
        "add the token with --tokenizer-special-tokens",
        text));
  }
  const std::span<const AddedToken> added = tokenizer.added_tokens();
  const auto found = std::ranges::find(added, *id, &AddedToken::id);
  if (found == added.end()) return {text, *id};
  if (found->text != text || found->single_word) {
    throw UsageError(std::format(
        "{} cannot delimit turns, since this tokenizer finds it only in some contexts. In tokenizer.json, "
        "set its \"normalized\" and \"single_word\" to false",
        text));
  }
  return *found;
}

}  // namespace

ControlTokens::ControlTokens(const Tokenizer& tokenizer, const std::vector<std::string>& turn_tokens)
    : by_id_(tokenizer.info().vocab_size) {
  const auto add = [&](const AddedToken& token) {
    if (by_id_[token.id]) return;
    by_id_[token.id] = true;
    first_bytes_.set(static_cast<std::uint8_t>(token.text.at(0)));
    tokens_.push_back(token);
  };
  for (const std::string& text : turn_tokens) add(find_turn_token(tokenizer, text));
  turn_tokens_ = tokens_;
  for (const AddedToken& token : tokenizer.added_tokens()) {
    if (token.special) add(token);
  }
  std::vector<Trie::Entry> entries;
  entries.reserve(tokens_.size());
  for (const auto& [i, token] : std::views::enumerate(tokens_))
    entries.push_back({token.text, static_cast<std::int32_t>(i)});
  trie_ = Trie(entries);
}

ControlTokens::Match ControlTokens::find(std::string_view text) const {
  Match match;
  for (; match.at < text.size(); ++match.at) {
    if (!first_bytes_[static_cast<std::uint8_t>(text[match.at])]) continue;
    trie_.for_each_prefix(text.substr(match.at),
                          [&](std::size_t, std::int32_t index) { match.token = &tokens_[index]; });
    if (match.token != nullptr) break;
  }
  return match;
}

void ControlTokens::check_absent(std::span<const std::int32_t> ids) const {
  for (const AddedToken& token : turn_tokens_) {
    int found = 0;  // No early exit, so that the loop is vectorized.
    for (const std::int32_t id : ids) found |= static_cast<int>(id == token.id);
    if (found != 0)
      throw Error(
          std::format("a message spells {}, and this tokenizer cannot keep that as text", token.text));
  }
}

std::string ControlTokens::identity() const {
  std::string text;
  for (const AddedToken& token : tokens_) text += std::format("{} ", token.id);
  return text;
}

}  // namespace dcp
