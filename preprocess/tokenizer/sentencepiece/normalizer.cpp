#include "preprocess/tokenizer/sentencepiece/normalizer.h"

#include <simdjson.h>

#include <cstring>

#include "dcp/error.h"
#include "preprocess/tokenizer/bpe/bpe_model.h"
#include "preprocess/tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

// The fields of one unit of the double array.
std::uint32_t label_of(std::uint32_t unit) { return unit & 0x800000FF; }
std::uint32_t children_of(std::uint32_t unit) { return unit >> 10 << ((unit & 0x200) != 0 ? 8 : 0); }
bool ends_key(std::uint32_t unit) { return (unit & 0x100) != 0; }
std::uint32_t value_of(std::uint32_t unit) { return unit & 0x7FFFFFFF; }

[[noreturn]] void fail_damaged() { throw Error("the model's character map is damaged"); }

}  // namespace

SentencePieceNormalizer::SentencePieceNormalizer(const SentencePieceProto& model, std::string_view space)
    : space_(space),
      squeezes_spaces_(model.remove_extra_whitespaces),
      adds_prefix_(model.add_dummy_prefix && !model.whitespace_as_suffix),
      adds_suffix_(model.add_dummy_prefix && model.whitespace_as_suffix),
      user_defined_(model.trie_of({SentencePieceProto::kUserDefined})) {
  const std::string_view map = model.character_map;
  if (map.empty()) return;
  std::uint32_t darts_bytes = 0;
  if (map.size() > sizeof(darts_bytes)) std::memcpy(&darts_bytes, map.data(), sizeof(darts_bytes));
  if (darts_bytes == 0 || darts_bytes % 4 != 0 || darts_bytes >= map.size() - sizeof(darts_bytes))
    fail_damaged();
  darts_.resize(darts_bytes / 4);
  std::memcpy(darts_.data(), map.data() + sizeof(darts_bytes), darts_bytes);
  replacements_ = map.substr(sizeof(darts_bytes) + darts_bytes);
  if (!simdjson::validate_utf8(replacements_)) fail_damaged();
}

std::string_view SentencePieceNormalizer::take_mapped(std::string_view& text) const {
  std::size_t size = 0;
  user_defined_.for_each_prefix(text, [&](std::size_t found, std::int32_t) { size = found; });
  const char* replacement = nullptr;
  if (size == 0 && !darts_.empty()) {
    std::size_t node = children_of(darts_[0]);
    for (std::size_t i = 0; i < text.size(); ++i) {
      const auto byte = static_cast<std::uint8_t>(text[i]);
      node ^= byte;
      if (node >= darts_.size() || label_of(darts_[node]) != byte) break;
      const std::uint32_t unit = darts_[node];
      node ^= children_of(unit);
      if (!ends_key(unit)) continue;
      if (node >= darts_.size() || value_of(darts_[node]) >= replacements_.size()) fail_damaged();
      size = i + 1;
      replacement = &replacements_[value_of(darts_[node])];
      if (utf8::is_continuation(*replacement) || (size < text.size() && utf8::is_continuation(text[size])))
        fail_damaged();
    }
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
