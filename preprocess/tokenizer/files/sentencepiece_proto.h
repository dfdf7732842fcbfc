// The fields of a SentencePiece model that decide how it encodes. The library's headers do not expose them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace dcp {

// Its views point into the file's bytes. Defaults and numbers are those of sentencepiece_model.proto.
struct SentencePieceProto {
  enum PieceType : std::uint64_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };
  struct Piece {
    std::string_view text;
    float score = 0;
    std::uint64_t type = kNormal;
  };

  std::vector<Piece> pieces;
  bool is_bpe = false;
  bool byte_fallback = false;
  bool whitespace_as_suffix = false;
  std::string_view bos_piece = "<s>";
  std::string_view eos_piece = "</s>";
  std::string_view pad_piece = "<pad>";
  bool maps_characters = false;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool escape_whitespaces = true;
};

// Nothing if `bytes` are not such a model.
std::optional<SentencePieceProto> parse_sentencepiece(std::string_view bytes);

}  // namespace dcp
