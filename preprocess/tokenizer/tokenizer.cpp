#include "dcp/tokenizer.h"

#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>
#include <format>

#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/internal/hub.h"
#include "tokenizer/builtin_tokenizers.h"
#include "tokenizer/files/file_kind.h"
#include "tokenizer/huggingface/bert_vocab.h"
#include "tokenizer/huggingface/huggingface.h"
#include "tokenizer/huggingface/huggingface_ids.h"
#include "tokenizer/sentencepiece/load.h"
#include "tokenizer/tiktoken/megatron_list.h"
#include "tokenizer/tiktoken/rank_file.h"
#include "tokenizer/tiktoken/tekken.h"

namespace dcp {
namespace {

bool is_tiktoken(TokenizerFileKind kind) {
  return kind == TokenizerFileKind::kRankFile || kind == TokenizerFileKind::kTekken;
}

std::string type_of_files(const TokenizerOptions& options) {
  if (!options.vocab_file.empty() || !options.merge_file.empty()) return "GPT2BPETokenizer";
  if (options.model.empty()) throw UsageError("no tokenizer is named: give --tokenizer-model");
  if (is_tiktoken(kind_of_tokenizer_file(options.model))) return "TikTokenizer";
  const std::optional<FileStatus> status = file_status(options.model);
  // SentencePiece models go by many names, such as tokenizer.model.v3.
  const bool is_other_file = status && !status->is_directory && !boost::iends_with(options.model, ".json");
  return is_other_file ? "SentencePieceTokenizer" : "HuggingFaceTokenizer";
}

TokenizerOptions with_type(TokenizerOptions options) {
  if (options.type.empty()) options.type = type_of_files(options);
  return options;
}

bool is_huggingface(const std::string& type) {
  return type == "HuggingFaceTokenizer" || type == "SFTTokenizer";
}

void complete(TokenizerInfo& info) {
  const TokenizerOptions& options = info.options;
  if (!options.vocab_file.empty() || file_status(options.model))
    info.directory = std::filesystem::current_path();
  if (!info.eod_id && !options.eod_token.empty()) {
    throw UsageError(std::format("--eod-token {} is not a token of this tokenizer", options.eod_token));
  }
}

[[noreturn]] void refuse_file(const std::string& path, TokenizerFileKind kind) {
  throw Error(std::format("{}: this looks like {}", path, advice_for(kind)));
}

// Megatron reads rank files and tekken.json through transformers or not at all, so either type may name them.
std::unique_ptr<Tokenizer> load_model_file(const std::string& path, const TokenizerOptions& options) {
  const TokenizerFileKind kind = kind_of_tokenizer_file(path);
  if (kind == TokenizerFileKind::kRankFile) return load_rank_file(path, options);
  if (kind == TokenizerFileKind::kTekken) return load_tekken(path, options);
  if (kind == TokenizerFileKind::kBertVocab) refuse_file(path, kind);
  if (options.type == "TikTokenizer") return load_megatron_list(path, options);
  try {
    return load_huggingface(path, options);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    if (kind != TokenizerFileKind::kOther || type_of_files(options) != "SentencePieceTokenizer") throw;
    throw Error(std::format(
        "{}. If this is a SentencePiece model, name the folder with its tokenizer.json to get the ids of "
        "transformers. To get the model's own ids, which can differ, give --tokenizer-type "
        "SentencePieceTokenizer",
        error.what()));
  }
}

std::unique_ptr<Tokenizer> load_gpt2(const TokenizerOptions& options) {
  if (options.vocab_file.empty() && options.merge_file.empty())
    return load_huggingface(find_tokenizer_file(hub_folder("gpt2")), options);
  const TokenizerFileKind kind = kind_of_tokenizer_file(options.vocab_file);
  if (options.merge_file.empty() && kind != TokenizerFileKind::kJson && kind != TokenizerFileKind::kOther)
    throw UsageError(std::format("{}: this looks like {}", options.vocab_file, advice_for(kind)));
  if (options.vocab_file.empty() || options.merge_file.empty())
    throw UsageError("--vocab-file and --merge-file go together");
  return load_vocab_and_merges(options);
}

std::unique_ptr<Tokenizer> load_by_type(const TokenizerOptions& options) {
  const std::string& type = options.type;
  const bool has_pair = !options.vocab_file.empty() || !options.merge_file.empty();
  // Megatron ignores flags that do not go with the type, which would hide a wrong tokenizer.
  const auto check_files = [&](bool takes_model, bool takes_pair) {
    if (takes_model && options.model.empty()) throw UsageError(type + " needs --tokenizer-model");
    if (!takes_model && !options.model.empty()) {
      throw UsageError(std::format("{} does not read --tokenizer-model: name one tokenizer", type));
    }
    if (has_pair && !takes_pair) {
      throw UsageError(
          std::format("{} does not read --vocab-file or --merge-file: name one tokenizer", type));
    }
  };
  if (type == "ByteTokenizer" || type == "NullTokenizer") {
    check_files(false, false);
    return type == "ByteTokenizer" ? make_byte_tokenizer(options) : make_null_tokenizer(options);
  }
  if (type == "GPT2BPETokenizer") {
    check_files(false, true);
    return load_gpt2(options);
  }
  if (type == "BertWordPieceLowerCase" || type == "BertWordPieceCase") {
    check_files(false, true);
    return load_megatron_bert(options);
  }
  if (is_huggingface(type) || type == "TikTokenizer") {
    check_files(true, false);
    return load_model_file(
        find_tokenizer_file(is_huggingface(type) ? resolve_hub_name(options.model) : options.model), options);
  }
  if (type == "SentencePieceTokenizer" || type == "GPTSentencePieceTokenizer" || type == "Llama2Tokenizer") {
    check_files(true, false);
    const TokenizerFileKind kind = kind_of_tokenizer_file(options.model);
    if (kind != TokenizerFileKind::kOther) refuse_file(options.model, kind);
    return load_sentencepiece(options);
  }
  throw UsageError(
      std::format("--tokenizer-type {} is not supported. The types are HuggingFaceTokenizer, "
                  "GPT2BPETokenizer, BertWordPieceLowerCase, BertWordPieceCase, SentencePieceTokenizer, "
                  "GPTSentencePieceTokenizer, Llama2Tokenizer, "
                  "TikTokenizer, NullTokenizer and ByteTokenizer",
                  type));
}

}  // namespace

std::unique_ptr<Tokenizer> Tokenizer::load(const TokenizerOptions& options) {
  std::unique_ptr<Tokenizer> tokenizer = load_by_type(with_type(options));
  TokenizerInfo& info = tokenizer->info_;
  info.eod_id = options.eod_token.empty() ? info.eos_id : tokenizer->find_token(options.eod_token);
  complete(info);
  return tokenizer;
}

TokenizerInfo Tokenizer::read_info(const TokenizerOptions& options) {
  const TokenizerOptions typed = with_type(options);
  // Only a tokenizer that loads has the hash that manifests hold, so that comes first.
  if (!is_huggingface(typed.type) || options.model.empty()) return load(typed)->info();
  const std::string json_path = find_tokenizer_file(resolve_hub_name(options.model));
  if (is_tiktoken(kind_of_tokenizer_file(json_path))) return load(typed)->info();
  try {
    TokenizerInfo info = load(typed)->info();
    if (!info.eos_id || !info.pad_id) check_special_tokens_are_known(json_path);
    return info;
  } catch (const UsageError&) {
    throw;
  } catch (const Error&) {
    std::optional<TokenizerInfo> info = read_huggingface_ids(json_path, typed);
    if (!info) throw;
    complete(*info);
    return *info;
  }
}

void Tokenizer::check_id(std::int64_t id) const {
  if (id >= 0 && id < info_.vocab_size) return;
  throw Error(std::format("id {} is outside the tokenizer's {} entries; is it the right tokenizer?", id,
                          info_.vocab_size));
}

std::string Tokenizer::decode(std::span<const std::int64_t> ids) const {
  for (const std::int64_t id : ids) check_id(id);
  return decode_checked(ids);
}

bool Tokenizer::decode_token(std::int64_t id, bool at_start, std::string& text) const {
  check_id(id);
  return decode_checked_token(static_cast<std::int32_t>(id), at_start, text);
}

std::string Tokenizer::decode_checked(std::span<const std::int64_t> ids) const {
  std::string text;
  bool at_start = true;
  for (const std::int64_t id : ids)
    at_start = decode_checked_token(static_cast<std::int32_t>(id), at_start, text);
  return text;
}

bool Tokenizer::decode_checked_token(std::int32_t, bool, std::string&) const {
  throw Error("this tokenizer cannot decode one token at a time");
}

}  // namespace dcp
