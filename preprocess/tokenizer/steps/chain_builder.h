// Assembles a Chain from a tokenizer's steps, in order, and replaces the common ones by faster equivalents:
// a known split pattern needs no regex engine, and marking spaces or spelling bytes needs no rewriting.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/steps/added_tokens.h"
#include "tokenizer/steps/chain.h"
#include "tokenizer/steps/rewriters.h"
#include "tokenizer/steps/splitters.h"

namespace dcp {

// What decoding must undo.
struct Spelling {
  bool bytes = false;
  bool marked_spaces = false;
  bool leading_marker = false;
};

class ChainBuilder {
 public:
  void find_tokens(const std::vector<AddedToken>& tokens) { find_tokens(tokens, tokens); }
  // `in_file` is what the tokenizer's own file lists, before the settings beside it added to `tokens`.
  void find_tokens(const std::vector<AddedToken>& tokens, const std::vector<AddedToken>& in_file);
  void normalize_unicode(std::string_view form_name);
  void replace(const std::string& pattern, const std::string& content);
  void prepend(Prefix prefix);
  // Any other rewriting step. `identity` tells it from others of its kind.
  void rewrite(std::unique_ptr<const Step> step, std::string_view identity, bool adds_leading_space);
  void split_on_regex(std::string_view regex, SplitBehavior behavior = SplitBehavior::kIsolated,
                      bool invert = false);
  void split_on_text(std::string_view text, SplitBehavior behavior, bool invert = false);
  void spell_bytes();

  // What the rewriting steps so far make of `text`.
  std::string rewritten(std::string_view text) const;
  const std::vector<AddedToken>& tokens() const { return tokens_; }
  const Spelling& spelling() const { return spelling_; }
  // Lists the steps, so that equal chains have equal descriptions.
  const std::string& description() const { return description_; }
  // Lists the tokens of each step that the settings changed. Empty if they changed none.
  const std::string& settings_description() const { return settings_description_; }

  // Tells `spec` which steps the model is to stand in for.
  Chain finish(BpeSpec& spec);

 private:
  void add_rewriter(std::unique_ptr<const Step> step);
  void add_deferred();

  Chain chain_;
  std::vector<const Step*> rewriters_;
  std::vector<AddedToken> tokens_;
  Spelling spelling_;
  std::string description_;
  std::string settings_description_;
  bool has_split_rewritten_text_ = false;
  // Steps held back, in this order, in case nothing follows that needs them done.
  bool defers_marking_ = false;
  std::vector<std::string> deferred_regexes_;
  bool defers_spelling_ = false;
};

}  // namespace dcp
