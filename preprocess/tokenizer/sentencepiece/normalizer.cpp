#include "tokenizer/sentencepiece/normalizer.h"

#include <simdjson.h>

#include <cstring>

#include "dcp/error.h"
#include "tokenizer/bpe/bpe_model.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

// The fields of one unit of the double array.
std::uint32_t label_of(std::uint32_t unit) { return unit & 0x800000FF; }
std::uint32_t children_of(std::uint32_t unit) { return unit >> 10 << ((unit & 0x200) != 0 ? 8 : 0); }
bool ends_key(std::uint32_t unit) { return (unit & 0x100) != 0; }
bool is_value(std::uint32_t unit) { return unit >> 31 != 0; }
std::uint32_t value_of(std::uint32_t unit) { return unit & 0x7FFFFFFF; }

[[noreturn]] void fail_damaged() { throw Error("the model's character map is damaged"); }

}  // namespace

CharacterMap::CharacterMap(std::string_view stored) {
  if (stored.empty()) return;
  constexpr std::uint32_t kBlockBytes = 256 * sizeof(std::uint32_t);  // A node's children share a block.
  std::uint32_t darts_bytes = 0;
  if (stored.size() > sizeof(darts_bytes)) std::memcpy(&darts_bytes, stored.data(), sizeof(darts_bytes));
  if (darts_bytes == 0 || darts_bytes % kBlockBytes != 0 ||
      darts_bytes >= stored.size() - sizeof(darts_bytes))
    fail_damaged();
  darts.resize(darts_bytes / sizeof(std::uint32_t));
  std::memcpy(darts.data(), stored.data() + sizeof(darts_bytes), darts_bytes);
  replacements = stored.substr(sizeof(darts_bytes) + darts_bytes);
  if (!simdjson::validate_utf8(replacements) || is_value(darts[0])) fail_damaged();
  for (std::size_t node = 0; node < darts.size(); ++node) {
    const std::size_t children = node ^ children_of(darts[node]);
    if (is_value(darts[node])) continue;
    if (children >= darts.size() ||
        (ends_key(darts[node]) && value_of(darts[children]) >= replacements.size()))
      fail_damaged();
  }
}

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
  if (size == 0 && !map_.darts.empty()) {
    std::size_t node = children_of(map_.darts[0]);
    for (std::size_t i = 0; i < text.size(); ++i) {
      const auto byte = static_cast<std::uint8_t>(text[i]);
      node ^= byte;
      if (label_of(map_.darts[node]) != byte) break;
      const std::uint32_t unit = map_.darts[node];
      node ^= children_of(unit);
      if (!ends_key(unit)) continue;
      size = i + 1;
      replacement = &map_.replacements[value_of(map_.darts[node])];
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
