#include "tokenizer/steps/chain_builder.h"

#include <algorithm>
#include <format>
#include <utility>

#include "dcp/error.h"
#include "tokenizer/unicode/quote.h"

namespace dcp {
namespace {

using unicode::quote;

constexpr std::size_t kMaxSteps = 64;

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
  if (std::exchange(defers_marking_, false)) add_normalizer(mark_spaces());
  for (const std::string& regex : std::exchange(deferred_regexes_, {})) {
    chain_.steps.push_back(split_by_regex(parse_regex(regex), SplitBehavior::kIsolated, false));
  }
  if (std::exchange(defers_byte_level_, false)) add_normalizer(dcp::byte_level());
  if (chain_.steps.size() > kMaxSteps)
    throw Error(std::format("more than {} steps are not supported", kMaxSteps));
}

void ChainBuilder::add_normalizer(std::unique_ptr<const Step> step) {
  normalizers_.push_back(step.get());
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
  add_normalizer(dcp::normalize_unicode(*form));
}

void ChainBuilder::replace(const std::string& pattern, const std::string& content) {
  if (pattern.empty()) throw Error("Replace with an empty pattern is not supported");
  may_drop_start_ |= content.empty();
  description_ += std::format("replace {} {}\n", quote(pattern), quote(content));
  add_deferred();
  if (pattern == " " && content == kSpaceMarker) {
    defers_marking_ = decode_rules_.marked_spaces = true;
  } else {
    add_normalizer(dcp::replace(pattern, content));
  }
}

void ChainBuilder::prepend(Prefix prefix) {
  // The reference would go by offsets into the original text, which dcp does not track.
  if (prefix.text_start_only && has_split_rewritten_text_) {
    throw Error("prepend_scheme \"first\" after both a normalizer and a split is not supported");
  }
  if (prefix.text_start_only && may_drop_start_) {
    throw Error(
        "prepend_scheme \"first\" after a normalizer that can remove the start of a text is not supported");
  }
  if (prefix.text_start_only) word_split_.reset();  // A cached word's ids cannot depend on its place.
  description_ += std::format("prepend {} {} {}\n", quote(prefix.text), prefix.unless_starts_with.size(),
                              prefix.text_start_only);
  decode_rules_.leading_marker |= prefix.text == kSpaceMarker;
  if (!defers_marking_ || prefix.text != kSpaceMarker) {
    add_deferred();
  } else if (!prefix.unless_starts_with.empty()) {
    prefix.unless_starts_with.emplace_back(" ");
  }
  add_normalizer(dcp::prepend(std::move(prefix)));
}

void ChainBuilder::normalize(std::unique_ptr<const Step> step, std::string_view identity,
                             NormalizerEffects effects) {
  description_ += std::format("rewrite {}\n", identity);
  decode_rules_.leading_marker |= effects.adds_leading_space;
  may_drop_start_ |= effects.may_drop_start;
  add_deferred();
  add_normalizer(std::move(step));
}

void ChainBuilder::split_on_regex(std::string_view regex, SplitBehavior behavior, bool invert) {
  description_ += std::format("regex {} {} {}\n", quote(regex), std::to_underlying(behavior), invert);
  has_split_rewritten_text_ |= !normalizers_.empty();
  if (defers_marking_ || defers_byte_level_) add_deferred();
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
  has_split_rewritten_text_ |= !normalizers_.empty();
  const bool splits_before = behavior == SplitBehavior::kMergedWithNext && !invert && !text.empty();
  const bool splits_at_marked_spaces = splits_before && defers_marking_ && text == kSpaceMarker;
  add_deferred();
  // A cut before each space is coarser than this split, so the marking and the split both remain as word
  // steps.
  if (splits_at_marked_spaces && !word_split_)
    word_split_ = {Pattern::kSpace, chain_.steps.size() - 1, chain_.steps.size() - 1};
  chain_.steps.push_back(splits_before ? split_before(std::string(text))
                                       : split_by_regex(literal_regex(text), behavior, invert));
}

void ChainBuilder::split_on_whitespace(bool isolate_punctuation) {
  add_deferred();
  const std::size_t first = chain_.steps.size();
  split_on_regex(R"(\s+)", SplitBehavior::kRemoved);
  if (isolate_punctuation) split_on_regex(R"(\p{RustPunctuation})");
  add_deferred();
  if (!word_split_)
    word_split_ = {isolate_punctuation ? Pattern::kBert : Pattern::kWhitespace, first, chain_.steps.size()};
}

void ChainBuilder::byte_level() {
  description_ += "bytes\n";
  if (defers_marking_ || defers_byte_level_) add_deferred();
  defers_byte_level_ = decode_rules_.bytes = true;
}

std::string ChainBuilder::rewritten(std::string_view text) const {
  std::string result(text);
  for (const Step* step : normalizers_) result = Collector::run(*step, std::move(result));
  return defers_marking_ ? Collector::run(*mark_spaces(), std::move(result)) : result;
}

Chain ChainBuilder::finish(BpeSpec& spec) {
  spec.byte_level = std::exchange(defers_byte_level_, false);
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

Chain ChainBuilder::finish() {
  add_deferred();
  if (word_split_) {
    chain_.pattern = Pattern{.family = word_split_->family};
    // The pattern leaves the whitespace in the words, where the replaced steps drop it.
    if (word_split_->family != Pattern::kSpace) chain_.word_steps.push_back(strip(true, false));
    for (std::unique_ptr<const Step>& step : std::span(chain_.steps).subspan(word_split_->end))
      chain_.word_steps.push_back(std::move(step));
    chain_.steps.resize(word_split_->first);
  }
  return std::move(chain_);
}

}  // namespace dcp
