#include "tokenizer/files/file_kind.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>
#include <format>
#include <span>
#include <vector>

#include "dcp/error.h"
#include "dcp/file.h"
#include "dcp/text_file.h"

namespace dcp {
namespace {

std::string_view without_leading(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

constexpr std::string_view kJsonSpace = " \t\r\n";

// In a tokenizer.json, "token_bytes" could only be a token, and no string follows a token's colon.
bool has_token_bytes_field(std::string_view json) {
  constexpr std::string_view kKey = R"("token_bytes":)";
  const std::size_t found = json.find(kKey);
  return found != std::string_view::npos &&
         without_leading(json.substr(found + kKey.size()), kJsonSpace).starts_with('"');
}

bool starts_with_rank_line(std::string_view text) {
  constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  const std::string_view rank = without_leading(line, kBase64);
  return rank.size() < line.size() && rank.size() > 1 && rank[0] == ' ' &&
         without_leading(rank.substr(1), "0123456789").empty();
}

// Says what a folder holds in place of a tokenizer that dcp reads from a folder.
std::string describe_folder(const std::string& folder) {
  std::vector<std::string> names = list_directory(folder);
  std::ranges::sort(names);
  const auto model =
      std::ranges::find_if(names, [](const std::string& name) { return name.ends_with(".model"); });
  if (model != names.end()) {
    return std::format(
        "Its {} looks like a SentencePiece model, whose own ids can differ from those of transformers. To "
        "get the "
        "ids of transformers, write a tokenizer.json with AutoTokenizer's save_pretrained()",
        *model);
  }
  if (std::ranges::contains(names, "vocab.txt"))
    return std::format("Its vocab.txt looks like {}", advice_for(TokenizerFileKind::kBertVocab));
  if (std::ranges::contains(names, "merges.txt"))
    return "Its merges.txt is part of a BPE tokenizer. If that is GPT-2's kind, give --vocab-file and "
           "--merge-file";
  return "Give --tokenizer-model the path of the tokenizer's own file";
}

}  // namespace

TokenizerFileKind kind_of_tokenizer_file(const std::string& path) {
  using enum TokenizerFileKind;
  const std::optional<FileStatus> status = file_status(path);
  if (!status || !status->is_regular) return kOther;
  std::string head(std::min<std::uint64_t>(status->size_bytes, 4096), '\0');
  File::open(path).read_at(0, std::as_writable_bytes(std::span(head)));
  const std::string_view text = without_byte_order_mark(head);
  if (starts_with_rank_line(text)) return kRankFile;
  const std::string_view json = without_leading(text, kJsonSpace);
  // A SentencePiece model starts with a line feed and the size of its first piece, which can look like a
  // brace.
  if (json.starts_with('{') && without_leading(json.substr(1), kJsonSpace).starts_with('"'))
    return has_token_bytes_field(json) || std::filesystem::path(path).filename() == "tekken.json" ? kTekken
                                                                                                  : kJson;
  if (json.starts_with('[') && has_token_bytes_field(json)) return kMegatronList;
  return boost::iends_with(path, ".txt") && !text.starts_with("#version") ? kBertVocab : kOther;
}

std::string_view advice_for(TokenizerFileKind kind) {
  switch (kind) {
    case TokenizerFileKind::kJson:
      return "a JSON file. If it is a tokenizer.json, give --tokenizer-type HuggingFaceTokenizer";
    case TokenizerFileKind::kTekken:
      return "Mistral's tekken.json. Give it as --tokenizer-model, and leave out --tokenizer-type";
    case TokenizerFileKind::kMegatronList:
      return "a tiktoken vocabulary in Megatron's layout. Add --tokenizer-type TikTokenizer";
    case TokenizerFileKind::kRankFile:
      return "a tiktoken rank file. Give it as --tokenizer-model, and leave out --tokenizer-type";
    case TokenizerFileKind::kBertVocab:
      return "a WordPiece vocabulary. Give it as --vocab-file, with --tokenizer-type BertWordPieceLowerCase "
             "or "
             "BertWordPieceCase, as the model was trained";
    case TokenizerFileKind::kOther:
      break;
  }
  return "";
}

std::string find_tokenizer_file(const std::string& path) {
  const std::optional<FileStatus> status = file_status(path);
  if (!status || !status->is_directory) return path;
  const auto inside = [&](const std::string& name) { return (std::filesystem::path(path) / name).string(); };
  for (const char* name : {"tokenizer.json", "tekken.json", "tiktoken.model"}) {
    if (file_status(inside(name))) return inside(name);
  }
  if (kind_of_tokenizer_file(inside("tokenizer.model")) == TokenizerFileKind::kRankFile)
    return inside("tokenizer.model");
  throw Error(std::format("{}: there is no tokenizer.json, tekken.json or tiktoken rank file here. {}", path,
                          describe_folder(path)));
}

}  // namespace dcp
