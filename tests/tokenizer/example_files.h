// Tiny tokenizer files.
#pragma once

#include <cstdint>
#include <format>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dcp::test {

inline const std::string kTokenizerJson = R"({
  "added_tokens": [{"id": 6, "content": "<s>"}, {"id": 7, "content": "</s>"}, {"id": 8, "content": "<pad>"}],
  "normalizer": null,
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}],
                     "special_tokens": {"<s>": {"ids": [6]}}},
  "model": {"type": "BPE", "dropout": null, "end_of_word_suffix": "",
            "vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4, "c": 5}, "merges": ["a b", "Ġ ab"]}})";

inline const std::string kUnigramJson = R"({
  "normalizer": {"type": "Lowercase"},
  "pre_tokenizer": {"type": "Sequence",
                    "pretokenizers": [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁"}]},
  "model": {"unk_id": 0,
            "vocab": [["<unk>", 0], ["▁a", -1.5], ["ab", -2.0], ["▁", -3e0], ["a", -4.0], ["b", -0.5e+1]]}})";

inline const std::string kWordPieceJson = R"({
  "normalizer": {"type": "BertNormalizer", "clean_text": false, "handle_chinese_chars": false, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
            "vocab": {"[UNK]": 0, "a": 1, "ab": 2, "##b": 3, ",": 4}}})";

inline std::string base64_of_byte(int byte) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  return {kDigits[byte / 4], kDigits[byte % 4 * 16], '=', '='};
}

// The start of a tiktoken rank file, in which each byte is its own rank.
inline std::string rank_lines() {
  std::string lines;
  for (int byte = 0; byte < 256; ++byte) lines += std::format("{} {}\n", base64_of_byte(byte), byte);
  return lines;
}

// The protocol-buffer encoding of a field of bytes.
inline std::string sized(int number, const std::string& bytes) {
  std::string field(1, static_cast<char>(number << 3 | 2));
  std::size_t size = bytes.size();
  for (; size > 0x7F; size >>= 7) field += static_cast<char>(size | 0x80);
  return field + static_cast<char>(size) + bytes;
}

inline std::string sentencepiece_model(char model_type) {
  std::string model = sized(1, sized(1, "<unk>") + "\x18\x02") + sized(1, sized(1, "</s>") + "\x18\x03");
  for (const auto& [piece, score] :
       {std::pair("\u2581a", -1.0F), {"ab", -2.0F}, {"\u2581", -3.0F}, {"a", -4.0F}, {"b", -5.0F}}) {
    model += sized(1, sized(1, piece) + '\x15' + std::string(reinterpret_cast<const char*>(&score), 4));
  }
  return model + sized(2, {'\x18', model_type}) + sized(3, sized(1, "identity"));
}

// To be appended to a model: a character map whose one key is "a". Its value is "b" if `value_at` is 0.
inline std::string sentencepiece_map(std::uint32_t value_at = 0) {
  std::vector<std::uint32_t> units(256);
  units[0] = 0x60 << 10;
  units[1] = 3 << 10 | 0x100 | 'a';
  units[2] = 1U << 31 | value_at;
  const std::string darts(reinterpret_cast<const char*>(units.data()), 1024);
  return sized(3, sized(2, std::string("\0\4\0\0", 4) + darts + std::string("b\0", 2)));
}

}  // namespace dcp::test
