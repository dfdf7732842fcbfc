#include "common/tokenizer_flags.h"

#include "common/flag_group.h"

namespace dcp::tools {

void add_tokenizer_flags(Command& command, TokenizerOptions& options) {
  const FlagGroup group{command.flags(), "Tokenizer"};
  group.value("--tokenizer-model", options.model,
              "A tokenizer.json, its folder, a hub name or a SentencePiece model");
  group.value("--tokenizer-type", options.type,
              "Megatron's name for the kind, or ByteTokenizer; usually optional");
  group.value("--vocab-file", options.vocab_file, "A byte-level BPE vocab.json");
  group.value("--merge-file", options.merge_file, "The merges.txt that goes with --vocab-file");
  group.value("--eod-token", options.eod_token,
              "The token that ends a document (default: the tokenizer's EOS)");
  group.value("--vocab-size", options.vocab_size, "For NullTokenizer and TikTokenizer");
  take_words(group.value("--tokenizer-special-tokens", options.special_tokens, "Further special tokens"));
  group.toggle("--tokenizer-hf-no-include-special-tokens", options.hf_include_special_tokens,
               "Leave out what the post-processor adds, such as BOS", false);
  group.value("--tiktoken-pattern", options.tiktoken_pattern, "v1 or v2 (default: v2)");
  group.value("--tiktoken-num-special-tokens", options.tiktoken_num_special_tokens, "Default: 1000");
  group.value("--null-tokenizer-eod-id", options.null_eod_id, "Default: the last id");
  group.value("--null-tokenizer-pad-id", options.null_pad_id, "Default: none");

  // These are part of Megatron's cache names.
  const FlagGroup hidden{command.flags(), ""};
  hidden.toggle("--tokenizer-hf-no-use-fast", options.hf_use_fast, "", false);
  hidden.toggle("--trust-remote-code", options.trust_remote_code);
  hidden.toggle("--tokenizer-sentencepiece-legacy", options.sentencepiece_legacy);
  hidden.toggle(
      "--no-tokenizer-sentencepiece-ignore-extra-whitespaces,--disable-tokenizer-sentencepiece-ignore-extra-"
      "whitespaces",
      options.sentencepiece_ignore_extra_whitespaces, "", false);

  for (const char* name : {"--make-vocab-size-divisible-by", "--padded-vocab-size", "--no-pad-vocab-size",
                           "--disable-pad-vocab-size"}) {
    command.ignore_flag(name);
  }
  command.refuse_flag("--tokenizer-metadata", "name the tokenizer with --tokenizer-model");
}

}  // namespace dcp::tools
