// The options that name a tokenizer.
#include "options/rows.h"

namespace dcp::config {

void add_tokenizer_rows(OptionTable& table, Settings& settings) {
  constexpr EntryPoints kTokenizerUsers = kPreprocessing | kInspectCommand | kJobs;
  TokenizerOptions& tokenizer = settings.tokenizer;
  table.group("Tokenizer", kTokenizerUsers);
  table.add("--tokenizer-model PATH", tokenizer.model,
            "The tokenizer: a model name on the Hugging Face Hub, a tokenizer.json or its folder, a "
            "SentencePiece model, a tiktoken rank file or a tekken.json.");
  table.add(
      "--tokenizer-type TYPE", tokenizer.type,
      "Megatron's name for the kind of tokenizer, such as HuggingFaceTokenizer, or dcp's ByteTokenizer. dcp "
      "can usually tell the kind from the tokenizer's files.");
  table.add("--vocab-file FILE", tokenizer.vocab_file,
            "The vocab.json of a GPT-2 style BPE tokenizer, or the vocab.txt of a BERT tokenizer.");
  table.add("--merge-file FILE", tokenizer.merge_file, "The merges.txt that belongs to --vocab-file.");
  table.add("--eod-token TOKEN", tokenizer.eod_token, "The token that ends a document.")
      .default_is("the tokenizer's EOS token");
  table.add("--vocab-size", tokenizer.vocab_size,
            "The vocabulary size of a NullTokenizer or a TikTokenizer.");
  table
      .add("--tokenizer-special-tokens TOKEN", tokenizer.special_tokens,
           "Special tokens to add to the tokenizer.")
      .accumulates();
  table.add("--tokenizer-hf-no-include-special-tokens", tokenizer.hf_include_special_tokens,
            "Leaves out the tokens that a Hugging Face tokenizer adds around each text, such as BOS.");
  table
      .add("--tiktoken-pattern PATTERN", tokenizer.tiktoken_pattern,
           "The pattern that a TikTokenizer splits text with. For Megatron's JSON list it is v1 or v2. For a "
           "rank file it is a regex, or a name such as llama3, o200k or kimi.")
      .default_is("v2, or the pattern of a known rank file");
  table.add("--tiktoken-num-special-tokens", tokenizer.tiktoken_num_special_tokens,
            "The number of ids that a TikTokenizer reserves for special tokens.");
  table.add("--null-tokenizer-eod-id", tokenizer.null_eod_id, "The EOD id of a NullTokenizer.")
      .default_is("the last id");
  table.add("--null-tokenizer-pad-id", tokenizer.null_pad_id, "The pad id of a NullTokenizer.")
      .default_is("no pad id");

  // These are part of the names of Megatron's cache files.
  table.add("--tokenizer-hf-no-use-fast", tokenizer.hf_use_fast, "").hidden();
  table.add("--trust-remote-code", tokenizer.trust_remote_code, "").hidden();
  table.add("--tokenizer-sentencepiece-legacy", tokenizer.sentencepiece_legacy, "").hidden();
  table
      .add("--no-tokenizer-sentencepiece-ignore-extra-whitespaces",
           tokenizer.sentencepiece_ignore_extra_whitespaces, "")
      .alias("--disable-tokenizer-sentencepiece-ignore-extra-whitespaces")
      .hidden();

  table.ignore(kTokenizerUsers, {"--make-vocab-size-divisible-by", "--padded-vocab-size",
                                 "--no-pad-vocab-size", "--disable-pad-vocab-size"});
  table.refuse(kTokenizerUsers, {"--tokenizer-metadata"}, "name the tokenizer with --tokenizer-model");
}

std::optional<TokenizerInfo> resolve_job_tokenizer(const Settings& settings) {
  if (settings.tokenizer.named()) return Tokenizer::read_info(settings.tokenizer);
  if (settings.tokenizer != TokenizerOptions{})
    throw UsageError("the other tokenizer options need --tokenizer-model or --tokenizer-type");
  return std::nullopt;
}

}  // namespace dcp::config
