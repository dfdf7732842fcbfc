#include "tokenizer/sentencepiece/model_proto.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace dcp {
namespace {

struct Malformed {};

struct ProtoField {
  std::uint64_t number = 0;
  std::uint64_t integer = 0;
  std::string_view bytes;
};

std::string_view take(std::string_view& rest, std::uint64_t size) {
  if (size > rest.size()) throw Malformed();
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take(rest, 1)[0]);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed();
}

// Walks one message of the protocol-buffer wire format.
template <typename Visit>
void for_each_field(std::string_view message, Visit visit) {
  enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
  while (!message.empty()) {
    const std::uint64_t key = take_varint(message);
    ProtoField field{.number = key >> 3, .integer = 0, .bytes = {}};
    switch (key & 7) {
      case kVarint:
        field.integer = take_varint(message);
        break;
      case kSized:
        field.bytes = take(message, take_varint(message));
        break;
      case kFixed32:
      case kFixed64:
        field.bytes = take(message, (key & 7) == kFixed32 ? 4 : 8);
        break;
      default:
        throw Malformed();
    }
    visit(field);
  }
}

}  // namespace

Trie SentencePieceProto::trie_of(std::initializer_list<PieceType> types) const {
  std::vector<Trie::Entry> entries;
  for (std::int32_t id = 0; id < std::ssize(pieces); ++id) {
    if (std::ranges::contains(types, pieces[id].type)) entries.push_back({pieces[id].text, id});
  }
  return Trie(entries);
}

std::optional<SentencePieceProto> parse_sentencepiece(std::string_view bytes) {
  SentencePieceProto model;
  const auto read_piece = [&](const ProtoField& field) {
    SentencePieceProto::Piece& piece = model.pieces.back();
    if (field.number == 1) piece.text = field.bytes;
    if (field.number == 2 && field.bytes.size() == sizeof(float))
      std::memcpy(&piece.score, field.bytes.data(), sizeof(float));
    if (field.number == 3) piece.type = field.integer;
  };
  const auto read_trainer = [&](const ProtoField& field) {
    if (field.number == 3) model.model_type = field.integer;
    if (field.number == 24) model.whitespace_as_suffix = field.integer != 0;
    if (field.number == 35) model.byte_fallback = field.integer != 0;
    if (field.number == 46 && !field.bytes.empty()) model.bos_piece = field.bytes;
    if (field.number == 47 && !field.bytes.empty()) model.eos_piece = field.bytes;
    if (field.number == 48 && !field.bytes.empty()) model.pad_piece = field.bytes;
  };
  const auto read_normalizer = [&](const ProtoField& field) {
    if (field.number == 2) model.character_map = field.bytes;
    if (field.number == 3) model.add_dummy_prefix = field.integer != 0;
    if (field.number == 4) model.remove_extra_whitespaces = field.integer != 0;
    if (field.number == 5) model.escape_whitespaces = field.integer != 0;
  };
  const auto read_denormalizer = [&](const ProtoField& field) {
    if (field.number == 2) model.decoding_map = field.bytes;
  };
  // The settings come last, so a file that was cut between two pieces lacks them.
  bool has_normalizer = false;
  try {
    for_each_field(bytes, [&](const ProtoField& field) {
      if (field.number == 1) {
        model.pieces.emplace_back();
        for_each_field(field.bytes, read_piece);
      }
      if (field.number == 2) for_each_field(field.bytes, read_trainer);
      if (field.number == 3) for_each_field(field.bytes, read_normalizer);
      if (field.number == 5) for_each_field(field.bytes, read_denormalizer);
      has_normalizer |= field.number == 3;
    });
  } catch (const Malformed&) {
    return std::nullopt;
  }
  const auto is_sound = [](const SentencePieceProto::Piece& piece) {
    return !piece.text.empty() && simdjson::validate_utf8(piece.text) && std::isfinite(piece.score);
  };
  if (!has_normalizer || !std::ranges::all_of(model.pieces, is_sound)) return std::nullopt;
  return model;
}

}  // namespace dcp
