// Tokenizers' files.
#include <simdjson.h>

#include <format>

#include "dcp/tokenizer.h"
#include "fuzz/targets.h"
#include "support/cpp/scratch.h"
#include "tokenizer/example_files.h"
#include "tokenizer/split/regex.h"

namespace dcp::fuzz {
namespace {

using test::Scratch;

constexpr std::string_view kText = " ab  abc <s>a</s> e\u0301é\u2581語 12345's\n\U0001f600 ab";

void use(const TokenizerOptions& options) {
  const std::unique_ptr<Tokenizer> tokenizer = Tokenizer::load(options);
  std::vector<char> text(kText.size() + kTextPadding);
  kText.copy(text.data(), kText.size());
  TokenBuffer out;
  tokenizer->make_encoder()->encode({text.data(), kText.size()}, out);
  const std::vector<std::int64_t> ids(out.ids().begin(), out.ids().end());
  for (const std::int64_t id : ids)
    require(id >= 0 && id < tokenizer->info().vocab_size, "each id is in the vocabulary");
  tokenizer->decode(ids);
  require(tokenizer->next_cut({text.data(), kText.size()}, 5) <= kText.size(), "a cut is in the text");
}

// `model` is the file that the flag names, and `name` the one that holds the input.
Target of_file(const std::string& model, const std::string& name, std::vector<std::string> examples,
               TokenizerOptions options = {}) {
  const auto scratch = std::make_shared<Scratch>();
  options.model = scratch->write(model, test::kTokenizerJson);
  return {std::move(examples), [=](const std::string& input) {
            scratch->write(name, input);
            use(options);
          }};
}

Target tokenizer_json() {
  const std::string model =
      R"("model": {"unk_token": "?", "fuse_unk": true, "byte_fallback": false, "ignore_merges": false,
    "vocab": {"a": 0, "b": 1, "▁": 2, "ab": 3, "▁ab": 4, "?": 5, "<0x0A>": 6}, "merges": [["a", "b"], ["▁", "ab"]]}})";
  return of_file(
      "tokenizer.json", "tokenizer.json",
      {test::kTokenizerJson, test::kUnigramJson, test::kWordPieceJson,
       R"({"added_tokens": [{"content": "<s>", "normalized": true, "lstrip": true, "rstrip": true, "single_word": true}],
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Prepend", "prepend": "▁"},
      {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
    "post_processor": {"type": "RobertaProcessing", "cls": ["a", 0], "sep": ["b", 1]}, )" +
           model,
       R"({"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": true},
      {"type": "Split", "pattern": {"Regex": "\\s+|a"}, "behavior": "MergedWithNext", "invert": false},
      {"type": "Split", "pattern": {"String": "c"}, "behavior": "Contiguous"}, {"type": "Punctuation"},
      {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": true}]}, )" +
           model});
}

Target tokenizer_config() {
  return of_file(
      "tokenizer.json", "tokenizer_config.json",
      {R"({"bos_token": "<s>", "eos_token": {"content": "</s>"}, "pad_token": null, "tokenizer_class": "GPT2", "n": 1e30})"});
}

Target merges_txt() {
  const auto scratch = std::make_shared<Scratch>();
  TokenizerOptions options;
  options.vocab_file = scratch->write("vocab.json", R"({"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4})");
  options.merge_file = *scratch / "merges.txt";
  return {{"#version: 0.2\r\na b\nĠ ab \n"}, [=](const std::string& input) {
            scratch->write("merges.txt", input);
            use(options);
          }};
}

// Every such file starts with the 256 bytes, so the input is what follows them.
std::string ranked_bytes() {
  std::string start = "[";
  for (int byte = 0; byte < 256; ++byte)
    start += std::format(R"({{"rank":{},"token_bytes":"{}"}},)", byte, test::base64_of_byte(byte));
  return start;
}

Target tiktoken() {
  const std::string start = ranked_bytes();
  TokenizerOptions options;
  options.type = "TikTokenizer";
  options.tiktoken_num_special_tokens = 7;
  options.vocab_size = 7 + 258;
  const Target whole = of_file("ranks.json", "ranks.json", {}, options);
  return {
      {R"({"rank": 256, "token_bytes": "YWI=", "token_str": "ab"}, {"rank": 257, "token_bytes": "IGFi"}])"},
      [=](const std::string& input) { whole.run(start + input); }};
}

Target tekken() {
  const std::string start = R"({"vocab": )" + ranked_bytes();
  const Target whole = of_file("tekken.json", "tekken.json", {});
  return {
      {R"({"rank": 256, "token_bytes": "YWI="}], "special_tokens": [{"rank": 0, "token_str": "</s>"}], "config":
    {"pattern": "\\s+|\\S+", "default_vocab_size": 259, "default_num_special_tokens": 2, "version": "v7"}})"},
      [=](const std::string& input) { whole.run(start + input); }};
}

Target rank_file() {
  TokenizerOptions options;
  options.tiktoken_pattern = "kimi";
  const Target whole = of_file("tiktoken.model", "tiktoken.model", {}, options);
  return {{"YWI= 256\r\nIGFi 300\n"},
          [=, start = test::rank_lines()](const std::string& input) { whole.run(start + input); }};
}

Target sentencepiece() {
  const std::string more = test::sized(1, test::sized(1, "<s>") + "\x18\x04") + test::sentencepiece_map();
  std::vector<std::string> examples;
  for (const char type : {1, 2})
    examples.insert(examples.end(),
                    {test::sentencepiece_model(type), test::sentencepiece_model(type) + more});
  return of_file("t.model", "t.model", examples);
}

Target regex() {
  return {{R"((?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}]+[\r\n]*|\s+(?!\S)|\s+)",
           R"(^[a-c&&[^b]\x{4e00}-\u9fa5]*?(?<=a)\b.{,2}+\P{^Lu}\Z|(?>\x41\w\d)$)"},
          [](const std::string& input) {
            // Patterns come out of JSON, which has been checked.
            if (!simdjson::validate_utf8(input)) throw Error("not UTF-8");
            Regex(parse_regex(input)).for_each_match(kText, [](std::size_t start, std::size_t end) {
              require(start <= end && end <= kText.size(), "a match is in the text");
            });
          }};
}

}  // namespace

std::vector<NamedTarget> tokenizer_targets() {
  return {{"tokenizer_json", tokenizer_json},
          {"tokenizer_config", tokenizer_config},
          {"merges_txt", merges_txt},
          {"tiktoken", tiktoken},
          {"sentencepiece", sentencepiece},
          {"regex", regex},
          {"tekken", tekken},
          {"rank_file", rank_file}};
}

}  // namespace dcp::fuzz
