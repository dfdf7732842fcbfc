#include "tokenizer/tiktoken/rank_file.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <format>
#include <map>
#include <ranges>

#include "dcp/file.h"
#include "dcp/internal/joined.h"
#include "tokenizer/tiktoken/encodings.h"
#include "tokenizer/tiktoken/ranks.h"

namespace dcp {
namespace {

void read_rank_line(std::string_view line, RankedTokens& tokens) {
  const std::size_t space = line.find(' ');
  const std::string_view digits = line.substr(space == std::string_view::npos ? line.size() : space + 1);
  std::uint32_t rank = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), rank);
  if (error != std::errc() || end != digits.data() + digits.size())
    throw Error("it is not a token in base64, a space and a rank");
  tokens.add(line.substr(0, space), rank);
}

RankedTokens read_rank_lines(std::string_view text) {
  RankedTokens tokens(std::min<std::size_t>(std::ranges::count(text, '\n'), kMaxTokens), 0);
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    try {
      if (!line.empty()) read_rank_line(line, tokens);
    } catch (const Error& error) {
      throw Error(std::format("line {} of this tiktoken rank file: {}", number, error.what()));
    }
  }
  return tokens;
}

std::string pattern_names() {
  std::vector<std::string> names;
  for (const KnownPattern& known : known_patterns()) {
    if (known.regexes.size() == 1) names.emplace_back(known.name);
  }
  return joined(names, ", ");
}

// `pattern` is the name of a built-in pattern, or else a regex.
std::string_view regex_of(std::string_view pattern) {
  for (const KnownPattern& known : known_patterns()) {
    if (known.name == pattern && known.regexes.size() == 1) return known.regexes[0];
  }
  // A mistyped name would be a regex that drops nearly all of the text.
  if (pattern.find_first_of("\\[") == std::string_view::npos || !simdjson::validate_utf8(pattern))
    throw UsageError(std::format("--tiktoken-pattern must be a regex, or one of {}", pattern_names()));
  return pattern;
}

// The settings overrule the encoding's names, and the flag's tokens take the next free ids.
std::vector<AddedToken> special_tokens_of(const TiktokenEncoding& encoding, const SpecialTokens& settings,
                                          const Vocabulary& ranks, const TokenizerOptions& options) {
  std::map<std::int64_t, AddedToken> by_id;
  std::map<std::string, std::int64_t> id_of;
  const auto add = [&](std::int64_t id, const std::string& text, bool special) {
    if (text.empty() || id_of.contains(text) || by_id.contains(id)) return;
    if (id < 0 || id >= kMaxTokens || !ranks.token(id).empty())
      throw Error(std::format("the settings give {:?} the id {}, which is taken or out of range", text, id));
    by_id[id] = {.text = text, .id = static_cast<std::int32_t>(id), .special = special};
    id_of[text] = id;
  };
  for (const auto& [id, declared] : settings.listed) add(id, declared.token.text, declared.token.special);
  for (const auto& [id, text] : encoding.special_tokens) add(id, text, true);
  for (const std::string& text : options.special_tokens) {
    if (!simdjson::validate_utf8(text)) throw UsageError("--tokenizer-special-tokens must be UTF-8");
    add(std::max<std::int64_t>(ranks.id_limit(), by_id.empty() ? 0 : by_id.rbegin()->first + 1), text, true);
  }
  return by_id | std::views::values | std::ranges::to<std::vector>();
}

BpeParts read_rank_file(const std::string& path, const TokenizerOptions& options) {
  RankedTokens tokens = read_rank_lines(TextFile(path).text());
  // A file under another name may share its folder with other tokenizers' settings.
  const std::filesystem::path name = std::filesystem::path(path).filename();
  const SpecialTokens settings = name == "tiktoken.model" || name == "tokenizer.model"
                                     ? read_special_tokens_in(directory_of(path))
                                     : SpecialTokens();
  const TiktokenEncoding encoding = find_encoding(tokens.vocabulary(), settings).value_or(TiktokenEncoding());
  if (encoding.pattern.empty() && options.tiktoken_pattern.empty()) {
    throw UsageError(
        std::format("{}: this is a tiktoken rank file, which does not say how to split text, and dcp does "
                    "not recognize it. Give "
                    "--tiktoken-pattern the pat_str of the model's tokenizer, or the name of that pattern "
                    "({}). Name its special "
                    "tokens with --tokenizer-special-tokens, and its EOD with --eod-token",
                    path, pattern_names()));
  }
  if (options.tiktoken_num_special_tokens != TokenizerOptions().tiktoken_num_special_tokens)
    throw UsageError("--tiktoken-num-special-tokens does not apply to a rank file, whose ids are its ranks");

  BpeParts parts;
  const std::vector<AddedToken> special = special_tokens_of(encoding, settings, tokens.vocabulary(), options);
  for (const AddedToken& token : special) parts.added.add(token.text, token.id);
  parts.chain.find_tokens(special);
  add_tiktoken_steps(regex_of(options.tiktoken_pattern.empty() ? encoding.pattern : options.tiktoken_pattern),
                     parts.chain);
  parts.spec = std::move(tokens).finish();
  parts.bos_token = settings.bos.empty() ? encoding.bos_token : settings.bos;
  parts.eos_token = settings.eos.empty() ? encoding.eos_token : settings.eos;
  parts.pad_token = settings.pad;
  return parts;
}

}  // namespace

std::unique_ptr<Tokenizer> load_rank_file(const std::string& path, const TokenizerOptions& options) {
  return naming_file(path, [&] { return make_tokenizer(read_rank_file(path, options), options); });
}

}  // namespace dcp
