#include "tools/common/tokenizer_flags.h"

#include <CLI/CLI.hpp>

namespace dcp::tools {

void add_tokenizer_flags(Command& command, TokenizerOptions& options) {
  CLI::App& app = command.flags();
  const auto value = [&](const char* name, auto& target, const char* help) {
    return app.add_option(name, target, help)->group("Tokenizer");
  };
  const auto text = [&](const char* name, std::string& target, const char* help) {
    return value(name, target, help)->check(refuse_empty);
  };
  const auto toggle = [&](const char* name, bool& target, bool when_given, const char* help) {
    app.add_flag_callback(name, [&target, when_given] { target = when_given; }, help)->group("Tokenizer");
  };

  text("--tokenizer-model", options.model,
       "A tokenizer.json, its folder, a hub name or a SentencePiece model");
  text("--tokenizer-type", options.type, "Megatron's name for the kind, or ByteTokenizer; usually optional");
  text("--vocab-file", options.vocab_file, "A byte-level BPE vocab.json");
  text("--merge-file", options.merge_file, "The merges.txt that goes with --vocab-file");
  text("--eod-token", options.eod_token, "The token that ends a document (default: the tokenizer's EOS)");
  value("--vocab-size", options.vocab_size, "For NullTokenizer and TikTokenizer");
  take_words(value("--tokenizer-special-tokens", options.special_tokens, "Further special tokens"));
  toggle("--tokenizer-hf-no-include-special-tokens", options.hf_include_special_tokens, false,
         "Leave out what the post-processor adds, such as BOS");
  text("--tiktoken-pattern", options.tiktoken_pattern, "v1 or v2 (default: v2)");
  value("--tiktoken-num-special-tokens", options.tiktoken_num_special_tokens, "Default: 1000");
  value("--null-tokenizer-eod-id", options.null_eod_id, "Default: the last id");
  value("--null-tokenizer-pad-id", options.null_pad_id, "Default: none");

  // These are part of Megatron's cache names. An empty group hides them from --help.
  const auto hidden = [&](const char* name, bool& target, bool when_given) {
    toggle(name, target, when_given, "");
    app.get_option(name)->group("");
  };
  hidden("--tokenizer-hf-no-use-fast", options.hf_use_fast, false);
  hidden("--trust-remote-code", options.trust_remote_code, true);
  hidden("--tokenizer-sentencepiece-legacy", options.sentencepiece_legacy, true);
  hidden("--no-tokenizer-sentencepiece-ignore-extra-whitespaces",
         options.sentencepiece_ignore_extra_whitespaces, false);

  for (const char* name : {"--make-vocab-size-divisible-by", "--padded-vocab-size", "--no-pad-vocab-size"}) {
    command.ignore_flag(name);
  }
  command.refuse_flag("--tokenizer-metadata", "name the tokenizer with --tokenizer-model");
}

}  // namespace dcp::tools
