#include "tokenizer/steps/rewriters.h"

#include <algorithm>

#include "tokenizer/bpe/byte_alphabet.h"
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
  bool allows_cut(Seam&) const override { return true; }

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

  bool allows_cut(Seam& seam) const override {
    if (!utf8::is_one_char(pattern_) || !utf8::is_one_char(content_)) return false;
    const char32_t from = utf8::decode(pattern_.data()).code;
    if (seam.after == from) seam.after = utf8::decode(content_.data()).code;
    return seam.before != from && seam.second_after != from;
  }

 private:
  std::string pattern_;
  std::string content_;
};

class NormalizeUnicode final : public Step {
 public:
  explicit NormalizeUnicode(unicode::Normalizer::Form form) : normalizer_(form) {}

  void run(Piece piece, Next& next) const override {
    if (normalizer_.normalize(piece.text, next.rewrite())) return next.pass_rewritten(piece.origin);
    next.pass(piece);
  }
  bool allows_cut(Seam& seam) const override {
    return normalizer_.is_inert(seam.before) && normalizer_.is_inert(seam.after) &&
           normalizer_.is_inert(seam.second_after);
  }

 private:
  unicode::Normalizer normalizer_;
};

class SpellBytes final : public Step {
 public:
  void run(Piece piece, Next& next) const override {
    byte_alphabet::spell(piece.text, next.rewrite());
    next.pass_rewritten(piece.origin);
  }
};

}  // namespace

std::unique_ptr<Step> prepend(Prefix prefix) { return std::make_unique<Prepend>(std::move(prefix)); }
std::unique_ptr<Step> replace(std::string pattern, std::string content) {
  return std::make_unique<Replace>(std::move(pattern), std::move(content));
}
std::unique_ptr<Step> normalize_unicode(unicode::Normalizer::Form form) {
  return std::make_unique<NormalizeUnicode>(form);
}
std::unique_ptr<Step> spell_bytes() { return std::make_unique<SpellBytes>(); }

}  // namespace dcp
