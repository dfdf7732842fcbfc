// Assembles a Chain from a tokenizer's steps, in order, and replaces the common ones by faster equivalents:
// a known split pattern needs no regex engine, and marking spaces or spelling bytes needs no rewriting.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/steps/added_tokens.h"
#include "tokenizer/steps/chain.h"
#include "tokenizer/steps/normalizers.h"
#include "tokenizer/steps/pre_tokenizers.h"

namespace dcp {

// What decoding must undo.
struct DecodeRules {
  bool bytes = false;
  bool marked_spaces = false;
  bool leading_marker = false;
};

struct NormalizerEffects {
  bool adds_leading_space = false;
  bool may_drop_start = false;  // The first character of its result may come from later in the text.
};

class ChainBuilder {
 public:
  void find_tokens(const std::vector<AddedToken>& tokens) { find_tokens(tokens, tokens); }
  // `in_file` is what the tokenizer's own file lists, before the settings beside it added to `tokens`.
  void find_tokens(const std::vector<AddedToken>& tokens, const std::vector<AddedToken>& in_file);
  void normalize_unicode(std::string_view form_name);
  void replace(const std::string& pattern, const std::string& content);
  void prepend(Prefix prefix);
  // Adds any other normalizer. `identity` tells it from other normalizers in the tokenizer's hash.
  void normalize(std::unique_ptr<const Step> step, std::string_view identity, NormalizerEffects effects = {});
  void split_on_regex(std::string_view regex, SplitBehavior behavior = SplitBehavior::kIsolated,
                      bool invert = false);
  void split_on_text(std::string_view text, SplitBehavior behavior, bool invert = false);
  // Splits at whitespace and drops it. BERT's pre-tokenizer also isolates each punctuation character.
  void split_on_whitespace(bool isolate_punctuation);
  void byte_level();

  // What the normalizers so far make of `text`.
  std::string rewritten(std::string_view text) const;
  const std::vector<AddedToken>& tokens() const { return tokens_; }
  const DecodeRules& decode_rules() const { return decode_rules_; }
  // Lists the steps, so that equal chains have equal descriptions.
  const std::string& description() const { return description_; }
  // Lists the tokens of each step that the settings changed. Empty if they changed none.
  const std::string& settings_description() const { return settings_description_; }

  // Tells `spec` which steps the model is to stand in for.
  Chain finish(BpeSpec& spec);
  // For a model that stands in for no step. The steps that follow a split at whitespace become word steps.
  Chain finish();

 private:
  // The steps from `first` up to `end` can be replaced by the built-in pattern of `family`.
  struct WordSplit {
    Pattern::Family family;
    std::size_t first;
    std::size_t end;
  };

  void add_normalizer(std::unique_ptr<const Step> step);
  void add_deferred();

  Chain chain_;
  std::vector<const Step*> normalizers_;
  std::vector<AddedToken> tokens_;
  DecodeRules decode_rules_;
  std::string description_;
  std::string settings_description_;
  bool has_split_rewritten_text_ = false;
  bool may_drop_start_ = false;
  std::optional<WordSplit> word_split_;
  // Steps held back, in this order, in case nothing follows that needs them done.
  bool defers_marking_ = false;
  std::vector<std::string> deferred_regexes_;
  bool defers_byte_level_ = false;
};

}  // namespace dcp
