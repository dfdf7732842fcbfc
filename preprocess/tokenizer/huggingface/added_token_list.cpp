#include "tokenizer/huggingface/added_token_list.h"

#include <simdjson.h>

#include <algorithm>
#include <ranges>

#include "dcp/error.h"

namespace dcp {

void AddedTokenList::add(DeclaredToken declared) {
  AddedToken& token = declared.token;
  if (token.text.empty()) return;
  const auto [known, is_new] = ids_.try_emplace(token.text, kNoToken);
  if (is_new) known->second = vocabulary_.find(token.text);
  if (known->second == kNoToken)
    known->second = std::max(vocabulary_.count(), by_id_.empty() ? 0 : by_id_.rbegin()->first + 1);
  token.id = known->second;
  by_id_[known->second] = std::move(declared);
}

void AddedTokenList::add_special(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (!simdjson::validate_utf8(text)) throw UsageError("--tokenizer-special-tokens must be UTF-8");
    if (!contains(text)) add({{text}});
    if (!text.empty()) by_id_.at(ids_.at(text)).token.special = true;
  }
}

std::vector<AddedToken> AddedTokenList::to_match(bool normalized, const ChainBuilder& chain) const {
  std::vector<AddedToken> tokens;
  for (const DeclaredToken& declared : by_id_ | std::views::values) {
    if (declared.normalized != normalized) continue;
    tokens.push_back(declared.token);
    if (normalized) tokens.back().text = chain.rewritten(declared.token.text);
  }
  std::erase_if(tokens, [](const AddedToken& token) { return token.text.empty(); });
  return tokens;
}

Vocabulary AddedTokenList::vocabulary() const {
  Vocabulary added;
  for (const auto& [text, id] : ids_) added.add(text, id);
  return added;
}

}  // namespace dcp
