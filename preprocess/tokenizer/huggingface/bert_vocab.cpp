#include "tokenizer/huggingface/bert_vocab.h"

#include <algorithm>
#include <format>

#include "dcp/internal/hub.h"
#include "tokenizer/files/file_kind.h"
#include "tokenizer/huggingface/added_token_list.h"
#include "tokenizer/huggingface/huggingface.h"
#include "tokenizer/huggingface/huggingface_steps.h"
#include "tokenizer/models/wordpiece_model.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

// A token's id is the number of its line. As in `tokenizers`, whitespace at the end of a line does not count.
Vocabulary read_token_lines(std::string_view text) {
  const std::uint8_t* const traits = unicode::trait_table();
  Vocabulary vocabulary;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    while (!line.empty()) {
      const utf8::Char last = utf8::decode_before(line.data() + line.size());
      if ((traits[last.code] & unicode::kWhite) == 0) break;
      line.remove_suffix(last.size);
    }
    vocabulary.append(line);
  }
  return vocabulary;
}

std::unique_ptr<Tokenizer> load_bert_vocab(bool lowercase, const TokenizerOptions& options) {
  const TokenizerFileKind kind = kind_of_tokenizer_file(options.vocab_file);
  if (kind != TokenizerFileKind::kBertVocab && kind != TokenizerFileKind::kOther)
    throw Error(std::format("{} needs a vocab.txt, but this is {}", options.type, advice_for(kind)));
  WordPieceSpec spec;
  spec.vocabulary = read_token_lines(TextFile(options.vocab_file).text());
  for (const char* token : {"[UNK]", "[CLS]", "[SEP]"}) {
    if (spec.vocabulary.find(token) == kNoToken)
      throw Error(std::format("no line is {}, so this is not the vocab.txt of a BERT model", token));
  }
  TokenizerParts parts;
  AddedTokenList added(spec.vocabulary);
  added.add_special({"[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"});
  added.add_special(options.special_tokens);
  parts.added = added.vocabulary();
  parts.chain.find_tokens(added.to_match(false, parts.chain));
  add_bert_normalizer({.strip_accents = lowercase, .lowercase = lowercase}, parts.chain);
  parts.chain.split_on_whitespace(true);
  parts.prefix_ids = {spec.vocabulary.find("[CLS]")};
  parts.suffix_ids = {spec.vocabulary.find("[SEP]")};
  parts.bos_token = "[CLS]";
  parts.eos_token = "[SEP]";
  parts.pad_token = "[PAD]";
  return make_tokenizer(std::move(parts), make_wordpiece_model(std::move(spec)), options);
}

}  // namespace

std::unique_ptr<Tokenizer> load_megatron_bert(const TokenizerOptions& options) {
  if (!options.merge_file.empty())
    throw UsageError(std::format("{} does not read --merge-file: name one tokenizer", options.type));
  const bool lowercase = options.type == "BertWordPieceLowerCase";
  // Megatron gives the cased type T5's sentinel tokens, in place of any that the flag names. The options keep
  // them, since they are part of Megatron's cache names.
  TokenizerOptions used = options;
  if (!lowercase) {
    used.special_tokens.clear();
    for (int number = 0; number < 100; ++number)
      used.special_tokens.push_back(std::format("<extra_id_{}>", number));
    if (!options.special_tokens.empty() && options.special_tokens != used.special_tokens)
      throw UsageError("BertWordPieceCase has its own special tokens: leave out --tokenizer-special-tokens");
  }
  if (options.vocab_file.empty())
    return load_huggingface(
        find_tokenizer_file(hub_folder(lowercase ? "bert-large-uncased" : "bert-large-cased")), used);
  return naming_file(options.vocab_file, [&] { return load_bert_vocab(lowercase, used); });
}

}  // namespace dcp
