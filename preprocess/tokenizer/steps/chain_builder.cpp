#include "tokenizer/steps/chain_builder.h"

#include <algorithm>
#include <format>
#include <utility>

#include "dcp/error.h"
#include "tokenizer/unicode/quote.h"

namespace dcp {
namespace {

using unicode::quote;

constexpr std::size_t kMostSteps = 64;

std::unique_ptr<Step> mark_spaces() { return replace(" ", std::string(kSpaceMarker)); }

// Runs one rewriting step by itself.
class Collector final : public Next {
 public:
  static std::string run(const Step& step, std::string text) {
    Collector collector;
    const std::size_t size = text.size();
    if (size > 0) step.run({{text.append(kTextPadding, '\0').data(), size}, Piece::kTextStart}, collector);
    return collector.text_;
  }

  void pass(Piece piece) override { text_ = piece.text; }
  void pass_id(std::int32_t) override {}
  std::string& rewrite() override { return text_; }
  void pass_rewritten(Piece::Origin) override {}

 private:
  std::string text_;
};

}  // namespace

void ChainBuilder::add_deferred() {
  if (std::exchange(defers_marking_, false)) add_rewriter(mark_spaces());
  for (const std::string& regex : std::exchange(deferred_regexes_, {})) {
    chain_.steps.push_back(split_by_regex(parse_regex(regex), SplitBehavior::kIsolated, false));
  }
  if (std::exchange(defers_spelling_, false)) add_rewriter(dcp::spell_bytes());
  if (chain_.steps.size() > kMostSteps)
    throw Error(std::format("more than {} steps are not supported", kMostSteps));
}

void ChainBuilder::add_rewriter(std::unique_ptr<const Step> step) {
  rewriters_.push_back(step.get());
  chain_.steps.push_back(std::move(step));
}

void ChainBuilder::find_tokens(const std::vector<AddedToken>& tokens,
                               const std::vector<AddedToken>& in_file) {
  const auto describe = [](const std::vector<AddedToken>& listed) {
    std::string text;
    for (const AddedToken& token : listed) {
      text += std::format("token {} {} {} {} {}\n", quote(token.text), token.id, token.single_word,
                          token.strip_left, token.strip_right);
    }
    return text;
  };
  const std::string described = describe(in_file);
  description_ += described;
  if (const std::string whole = describe(tokens); whole != described)
    settings_description_ += std::format("at {}\n{}", description_.size(), whole);
  if (tokens.empty()) return;
  bool sees_spaces = false;
  for (const AddedToken& token : tokens) {
    sees_spaces |= token.strip_left || token.strip_right || token.text.contains(' ') ||
                   token.text.contains(kSpaceMarker);
  }
  if (sees_spaces || !defers_marking_) add_deferred();
  tokens_.append_range(tokens);
  chain_.steps.push_back(find_added_tokens(tokens));
}

void ChainBuilder::normalize_unicode(std::string_view form_name) {
  const auto form = unicode::Normalizer::form_named(form_name);
  if (!form) throw Error(std::format("the normalizer {} is not supported", form_name));
  description_ += std::format("{}\n", form_name);
  add_deferred();
  add_rewriter(dcp::normalize_unicode(*form));
}

void ChainBuilder::replace(const std::string& pattern, const std::string& content) {
  if (pattern.empty() || content.empty())
    throw Error("Replace with an empty pattern or content is not supported");
  description_ += std::format("replace {} {}\n", quote(pattern), quote(content));
  add_deferred();
  if (pattern == " " && content == kSpaceMarker) {
    defers_marking_ = spelling_.marked_spaces = true;
  } else {
    add_rewriter(dcp::replace(pattern, content));
  }
}

void ChainBuilder::prepend(Prefix prefix) {
  // The reference would go by offsets into the original text, which dcp does not track.
  if (prefix.text_start_only && has_split_rewritten_text_) {
    throw Error("prepend_scheme \"first\" after both a normalizer and a split is not supported");
  }
  description_ += std::format("prepend {} {} {}\n", quote(prefix.text), prefix.unless_starts_with.size(),
                              prefix.text_start_only);
  spelling_.leading_marker |= prefix.text == kSpaceMarker;
  if (!defers_marking_ || prefix.text != kSpaceMarker) {
    add_deferred();
  } else if (!prefix.unless_starts_with.empty()) {
    prefix.unless_starts_with.emplace_back(" ");
  }
  add_rewriter(dcp::prepend(std::move(prefix)));
}

void ChainBuilder::rewrite(std::unique_ptr<const Step> step, std::string_view identity,
                           bool adds_leading_space) {
  description_ += std::format("rewrite {}\n", identity);
  spelling_.leading_marker |= adds_leading_space;
  add_deferred();
  add_rewriter(std::move(step));
}

void ChainBuilder::split_on_regex(std::string_view regex, SplitBehavior behavior, bool invert) {
  description_ += std::format("regex {} {} {}\n", quote(regex), std::to_underlying(behavior), invert);
  has_split_rewritten_text_ |= !rewriters_.empty();
  if (defers_marking_ || defers_spelling_) add_deferred();
  // A known pattern matches every character, so keeping only its matches loses nothing.
  const auto is_this = [&](const KnownPattern& known) {
    return known.regexes.size() == 1 && known.regexes[0] == regex;
  };
  if (behavior == SplitBehavior::kIsolated ||
      (behavior == SplitBehavior::kRemoved && invert && std::ranges::any_of(known_patterns(), is_this))) {
    deferred_regexes_.emplace_back(regex);
    return;
  }
  add_deferred();
  chain_.steps.push_back(split_by_regex(parse_regex(regex), behavior, invert));
}

void ChainBuilder::split_on_text(std::string_view text, SplitBehavior behavior, bool invert) {
  if (defers_marking_ && text == " " && !invert) return;  // No space is left to find.
  description_ += std::format("text {} {} {}\n", quote(text), std::to_underlying(behavior), invert);
  has_split_rewritten_text_ |= !rewriters_.empty();
  add_deferred();
  chain_.steps.push_back(split_by_regex(literal_regex(text), behavior, invert));
}

void ChainBuilder::spell_bytes() {
  description_ += "bytes\n";
  if (defers_marking_ || defers_spelling_) add_deferred();
  defers_spelling_ = spelling_.bytes = true;
}

std::string ChainBuilder::rewritten(std::string_view text) const {
  std::string result(text);
  for (const Step* step : rewriters_) result = Collector::run(*step, std::move(result));
  return defers_marking_ ? Collector::run(*mark_spaces(), std::move(result)) : result;
}

Chain ChainBuilder::finish(BpeSpec& spec) {
  spec.byte_level = std::exchange(defers_spelling_, false);
  if (!spec.ignore_merges && spec.vocabulary.find(kSpaceMarker) != kNoToken) {
    spec.space_is_marker = std::exchange(defers_marking_, false);
  }
  for (const KnownPattern& known : known_patterns()) {
    const std::size_t count = std::min(known.regexes.size(), deferred_regexes_.size());
    if (std::ranges::equal(known.regexes, std::span(deferred_regexes_).last(count))) {
      deferred_regexes_.resize(deferred_regexes_.size() - count);
      chain_.pattern = known.pattern;
      break;
    }
  }
  add_deferred();
  return std::move(chain_);
}

}  // namespace dcp
