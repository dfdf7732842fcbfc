#include "tokenizer/sentencepiece/normalizer.h"

#include "tokenizer/models/model.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {

SentencePieceNormalizer::SentencePieceNormalizer(const SentencePieceProto& model, std::string_view space)
    : space_(space),
      squeezes_spaces_(model.remove_extra_whitespaces),
      adds_prefix_(model.add_dummy_prefix && !model.whitespace_as_suffix),
      adds_suffix_(model.add_dummy_prefix && model.whitespace_as_suffix),
      user_defined_(model.trie_of({SentencePieceProto::kUserDefined})),
      map_(model.character_map) {}

std::string_view SentencePieceNormalizer::take_mapped(std::string_view& text) const {
  std::size_t size = 0;
  user_defined_.for_each_prefix(text, [&](std::size_t found, std::int32_t) { size = found; });
  const char* replacement = nullptr;
  if (size == 0) {
    map_.for_each_prefix(text, [&](std::size_t found, const char* mapped) {
      size = found;
      replacement = mapped;
    });
  }
  const std::string_view unit = text.substr(0, size > 0 ? size : utf8::decode(text.data()).size);
  text.remove_prefix(unit.size());
  return replacement != nullptr ? replacement : unit;
}

void SentencePieceNormalizer::normalize(std::string_view text, std::string& out) const {
  out.clear();
  for (std::string_view rest = text; squeezes_spaces_ && !rest.empty() && take_mapped(rest) == " ";)
    text = rest;
  if (text.empty()) return;
  if (adds_prefix_) out += space_;
  for (bool after_space = true; !text.empty();) {
    std::string_view mapped = take_mapped(text);
    while (squeezes_spaces_ && after_space && mapped.starts_with(' ')) mapped.remove_prefix(1);
    for (const char byte : mapped) {
      after_space = byte == ' ';
      if (after_space) {
        out += space_;
      } else {
        out += byte;
      }
    }
  }
  // Markers that the text itself ends with go too.
  while (squeezes_spaces_ && (out.ends_with(' ') || out.ends_with(kSpaceMarker))) {
    out.resize(out.size() - (out.ends_with(' ') ? 1 : kSpaceMarker.size()));
  }
  if (adds_suffix_) out += space_;
}

void SentencePieceNormalizer::run(Piece piece, Next& next) const {
  normalize(piece.text, next.rewrite());
  next.pass_rewritten(piece.origin);
}

}  // namespace dcp
