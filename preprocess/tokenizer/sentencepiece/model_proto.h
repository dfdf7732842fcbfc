// The fields of a SentencePiece model that decide how it encodes. The library's headers do not expose them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tokenizer/split/trie.h"

namespace dcp {

// Its views point into the file's bytes. Defaults and numbers are those of sentencepiece_model.proto.
struct SentencePieceProto {
  enum PieceType : std::uint64_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };
  enum ModelType : std::uint64_t { kUnigram = 1, kBpe };
  struct Piece {
    std::string_view text;
    float score = 0;
    std::uint64_t type = kNormal;
  };

  std::vector<Piece> pieces;
  std::uint64_t model_type = kUnigram;
  bool byte_fallback = false;
  bool whitespace_as_suffix = false;
  std::string_view bos_piece = "<s>";
  std::string_view eos_piece = "</s>";
  std::string_view pad_piece = "<pad>";
  std::string_view character_map;
  std::string_view decoding_map;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool escape_whitespaces = true;

  // From the pieces of these types to their ids.
  Trie trie_of(std::initializer_list<PieceType> types) const;
};

// Nothing if `bytes` are not such a model.
std::optional<SentencePieceProto> parse_sentencepiece(std::string_view bytes);

}  // namespace dcp
