#include "tokenizer/tiktoken/encodings.h"

#include <format>
#include <initializer_list>

namespace dcp {
namespace {

// Numbers an encoding's special tokens in the order in which they are added.
class SpecialTokenList {
 public:
  SpecialTokenList(TiktokenEncoding& encoding, std::int64_t first_id)
      : encoding_(encoding), next_id_(first_id) {}

  void add(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names)
      encoding_.special_tokens[next_id_++] = std::format("<|{}|>", name);
  }
  // Adds <|STEM_n|> for each n from `first` to `last`.
  void add_numbered(std::string_view stem, std::int64_t first, std::int64_t last) {
    for (std::int64_t n = first; n <= last; ++n) add({std::format("{}_{}", stem, n)});
  }

 private:
  TiktokenEncoding& encoding_;
  std::int64_t next_id_;
};

TiktokenEncoding openai_encoding(std::string_view pattern,
                                 std::map<std::int64_t, std::string> special_tokens) {
  return {pattern, std::move(special_tokens), "", "<|endoftext|>"};
}

TiktokenEncoding gpt2_encoding() { return openai_encoding("gpt2", {{50256, "<|endoftext|>"}}); }

// Its regex treats whitespace at the end of a text differently from Llama 3's, but no token shows that.
TiktokenEncoding cl100k_encoding() {
  return openai_encoding("llama3", {{100257, "<|endoftext|>"},
                                    {100258, "<|fim_prefix|>"},
                                    {100259, "<|fim_middle|>"},
                                    {100260, "<|fim_suffix|>"},
                                    {100276, "<|endofprompt|>"}});
}

TiktokenEncoding o200k_encoding() {
  return openai_encoding("o200k", {{199999, "<|endoftext|>"}, {200018, "<|endofprompt|>"}});
}

TiktokenEncoding llama3_encoding() {
  TiktokenEncoding encoding{"llama3", {}, "<|begin_of_text|>", "<|end_of_text|>"};
  SpecialTokenList tokens(encoding, 128000);
  tokens.add({"begin_of_text", "end_of_text"});
  tokens.add_numbered("reserved_special_token", 0, 1);
  tokens.add({"finetune_right_pad_id", "step_id", "start_header_id", "end_header_id", "eom_id", "eot_id",
              "python_tag", "image"});
  tokens.add_numbered("reserved_special_token", 2, 245);
  return encoding;
}

TiktokenEncoding llama4_encoding() {
  constexpr std::string_view kText = "text_post_train_reserved_special_token";
  constexpr std::string_view kVision = "vision_reserved_special_token";
  TiktokenEncoding encoding{"o200k", {}, "<|begin_of_text|>", "<|end_of_text|>"};
  SpecialTokenList tokens(encoding, 200000);
  tokens.add({"begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"});
  tokens.add({"header_start", "header_end", "eom", "eot", "step"});
  tokens.add_numbered(kText, 0, 5);
  tokens.add({"python_start", "python_end", "finetune_right_pad"});
  tokens.add_numbered(kText, 8, 68);
  tokens.add({"image_start", "image_end"});
  tokens.add_numbered(kVision, 0, 1);
  tokens.add({"tile_x_separator", "tile_y_separator"});
  tokens.add_numbered(kVision, 2, 5);
  tokens.add({"image"});
  tokens.add_numbered(kVision, 6, 6);
  tokens.add({"patch"});
  tokens.add_numbered(kVision, 7, 1047);
  tokens.add_numbered("reasoning_reserved_special_token", 0, 7);
  tokens.add({"reasoning_thinking_start", "reasoning_thinking_end"});
  tokens.add_numbered("reserved_special_token", 0, 903);
  return encoding;
}

// Kimi reserves 256 ids after the ranks, and its settings rename those that it uses.
TiktokenEncoding kimi_encoding(std::int64_t first_id) {
  TiktokenEncoding encoding{"kimi", {}, "[BOS]", "[EOS]"};
  SpecialTokenList(encoding, first_id).add_numbered("reserved_token", first_id, first_id + 255);
  return encoding;
}

struct PublishedRankFile {
  std::int32_t count;
  std::string_view fingerprint;  // This is Vocabulary::fingerprint() of the ranks.
  TiktokenEncoding (*encoding)();
};

constexpr PublishedRankFile kPublishedRankFiles[] = {
    {50256, "88b655dbcf850094be66043352f98e7d", gpt2_encoding},  // r50k_base
    {50280, "2c079b6dd1272154e822aef3d8bcf2b4", gpt2_encoding},  // p50k_base
    {100256, "e66fe973668a6d646a00bd92ec73032b", cl100k_encoding},
    {199998, "193b9cd62e0d15f47b24acdccf9f2c53", o200k_encoding},
    {128000, "a5ff95fc6427da3a0cbef359e7813502", llama3_encoding},
    {200000, "43128bcf6e8a6ffec50edb572c84f8b9", llama4_encoding},
};

}  // namespace

std::optional<TiktokenEncoding> find_encoding(const Vocabulary& ranks, const SpecialTokens& settings) {
  // Other models have a class of this name too, in a module of their own.
  const std::string& module = settings.remote_module;
  if (settings.class_name == "TikTokenTokenizer" &&
      (module.empty() || module == "tokenization_kimi" || module == "tokenization_moonshot")) {
    return kimi_encoding(ranks.count());
  }
  for (const PublishedRankFile& file : kPublishedRankFiles) {
    if (file.count == ranks.count() && file.fingerprint == ranks.fingerprint()) return file.encoding();
  }
  return std::nullopt;
}

}  // namespace dcp
