#include "tokenizer/steps/normalizers.h"

#include <algorithm>

#include "tokenizer/bpe/byte_alphabet.h"
#include "tokenizer/split/regex.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

class Prepend final : public Step {
 public:
  explicit Prepend(Prefix prefix) : prefix_(std::move(prefix)) {}

  void run(Piece piece, Next& next) const override {
    const auto starts_piece = [&](const std::string& start) { return piece.text.starts_with(start); };
    if (piece.origin == Piece::kAfterCut || (prefix_.text_start_only && piece.origin != Piece::kTextStart) ||
        std::ranges::any_of(prefix_.unless_starts_with, starts_piece)) {
      return next.pass(piece);
    }
    next.rewrite().append(prefix_.text).append(piece.text);
    next.pass_rewritten(piece.origin);
  }
  bool allows_cut(CutContext&) const override { return true; }

 private:
  Prefix prefix_;
};

class Replace final : public Step {
 public:
  Replace(std::string pattern, std::string content)
      : pattern_(std::move(pattern)), content_(std::move(content)) {}

  void run(Piece piece, Next& next) const override {
    std::size_t found = piece.text.find(pattern_);
    if (found == std::string_view::npos) return next.pass(piece);
    std::string& out = next.rewrite();
    std::size_t done = 0;
    for (; found != std::string_view::npos; found = piece.text.find(pattern_, done)) {
      out.append(piece.text.substr(done, found - done)).append(content_);
      done = found + pattern_.size();
    }
    out.append(piece.text.substr(done));
    next.pass_rewritten(piece.origin);
  }

  bool allows_cut(CutContext& cut) const override {
    if (!utf8::is_one_char(pattern_) || !utf8::is_one_char(content_)) return false;
    const char32_t from = utf8::decode(pattern_.data()).code;
    if (cut.after == from) cut.after = utf8::decode(content_.data()).code;
    return cut.before != from && cut.second_after != from;
  }

 private:
  std::string pattern_;
  std::string content_;
};

class ReplaceMatches final : public Step {
 public:
  ReplaceMatches(std::string_view regex, std::string content)
      : regex_(parse_regex(regex)), content_(std::move(content)) {}

  void run(Piece piece, Next& next) const override {
    std::string& out = next.rewrite();
    std::size_t done = 0;
    regex_.for_each_match(piece.text, [&](std::size_t start, std::size_t end) {
      out.append(piece.text.substr(done, start - done)).append(content_);
      done = end;
    });
    out.append(piece.text.substr(done));
    next.pass_rewritten(piece.origin);
  }
  bool can_fail() const override { return true; }

 private:
  Regex regex_;
  std::string content_;
};

// Nearly every converted SentencePiece model replaces this regex, so it runs without a regex engine.
class ReplaceSpaceRuns final : public Step {
 public:
  static constexpr std::string_view kRegex = " {2,}";

  explicit ReplaceSpaceRuns(std::string content) : content_(std::move(content)) {}

  void run(Piece piece, Next& next) const override {
    const std::string_view text = piece.text;
    std::size_t found = text.find("  ");
    if (found == std::string_view::npos) return next.pass(piece);
    std::string& out = next.rewrite();
    std::size_t done = 0;
    for (; found != std::string_view::npos; found = text.find("  ", done)) {
      out.append(text.substr(done, found - done)).append(content_);
      done = std::min(text.find_first_not_of(' ', found), text.size());
    }
    out.append(text.substr(done));
    next.pass_rewritten(piece.origin);
  }
  bool allows_cut(CutContext& cut) const override { return cut.second_after != ' '; }

 private:
  std::string content_;
};

class Strip final : public Step {
 public:
  Strip(bool left, bool right) : left_(left), right_(right) {}

  void run(Piece piece, Next& next) const override {
    const std::string_view text = piece.text;
    std::size_t start = 0;
    std::size_t end = text.size();
    utf8::Char c;
    if (left_ && piece.origin != Piece::kAfterCut) {
      while (start < end && is_white((c = utf8::decode(text.data() + start)).code)) start += c.size;
    }
    if (right_) {
      while (end > start && is_white((c = utf8::decode_before(text.data() + end)).code)) end -= c.size;
    }
    next.pass(piece.part(start, end));
  }
  // Whitespace that reaches the end of the text would go, and the cut with it.
  bool allows_cut(CutContext& cut) const override { return !is_white(cut.second_after); }

 private:
  bool is_white(char32_t code) const { return (traits_[code] & unicode::kWhite) != 0; }

  bool left_;
  bool right_;
  const std::uint8_t* traits_ = unicode::trait_table();
};

class NormalizeUnicode final : public Step {
 public:
  explicit NormalizeUnicode(unicode::Normalizer::Form form) : normalizer_(form) {}

  void run(Piece piece, Next& next) const override {
    if (normalizer_.normalize(piece.text, next.rewrite())) return next.pass_rewritten(piece.origin);
    next.pass(piece);
  }
  bool allows_cut(CutContext& cut) const override {
    return normalizer_.is_inert(cut.before) && normalizer_.is_inert(cut.after) &&
           normalizer_.is_inert(cut.second_after);
  }

 private:
  unicode::Normalizer normalizer_;
};

class ByteLevel final : public Step {
 public:
  void run(Piece piece, Next& next) const override {
    byte_alphabet::encode(piece.text, next.rewrite());
    next.pass_rewritten(piece.origin);
  }
};

}  // namespace

std::unique_ptr<Step> prepend(Prefix prefix) { return std::make_unique<Prepend>(std::move(prefix)); }
std::unique_ptr<Step> replace(std::string pattern, std::string content) {
  return std::make_unique<Replace>(std::move(pattern), std::move(content));
}
std::unique_ptr<Step> replace_matches(std::string_view regex, std::string content) {
  if (regex == ReplaceSpaceRuns::kRegex) return std::make_unique<ReplaceSpaceRuns>(std::move(content));
  return std::make_unique<ReplaceMatches>(regex, std::move(content));
}
std::unique_ptr<Step> strip(bool left, bool right) { return std::make_unique<Strip>(left, right); }
std::unique_ptr<Step> normalize_unicode(unicode::Normalizer::Form form) {
  return std::make_unique<NormalizeUnicode>(form);
}
std::unique_ptr<Step> byte_level() { return std::make_unique<ByteLevel>(); }

}  // namespace dcp
