#include "tokenizer/tiktoken/tekken.h"

#include <algorithm>
#include <array>
#include <format>

#include "tokenizer/tiktoken/ranks.h"

namespace dcp {
namespace {

// Files up to version 7 may leave their special tokens to these defaults.
std::vector<std::string> default_tekken_tokens(std::string_view version) {
  if (!std::ranges::contains(std::to_array<std::string_view>({"v1", "v2", "v3", "v7"}), version))
    throw Error(
        std::format("\"special_tokens\" is missing, and a tekken.json of version {:?} needs it", version));
  // clang-format off
  return {"<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]",
          "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]",
          "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"};
  // clang-format on
}

std::vector<std::string> read_tekken_special_tokens(Json root) {
  const auto listed = optional_field<simdjson::dom::array>(root, "special_tokens");
  if (!listed) return default_tekken_tokens(text_field(field(root, "config"), "version"));
  std::vector<std::string> names;
  for (const Json token : *listed) {
    const auto name = field<std::string_view>(token, "token_str");
    if (name.empty() || field<std::int64_t>(token, "rank") != std::ssize(names))
      throw Error(
          std::format("special token {} is empty or out of order: ranks count up from 0", names.size()));
    names.emplace_back(name);
  }
  return names;
}

// The file settles what these flags set for Megatron's own tiktoken lists, so they may only repeat it.
void check_flags_agree(const TokenizerOptions& options, std::string_view regex, std::int64_t vocab_size,
                       std::int64_t special_count) {
  const auto check = [](bool agrees, std::string_view flag) {
    if (!agrees)
      throw UsageError(
          std::format("{} contradicts the tekken.json, which sets that itself. Leave it out", flag));
  };
  const std::string& pattern = options.tiktoken_pattern;
  const std::int64_t given_count = options.tiktoken_num_special_tokens;
  check(options.special_tokens.empty(), "--tokenizer-special-tokens");
  check(
      pattern.empty() || ((pattern == "v1" || pattern == "v2") && known_pattern(pattern).regexes[0] == regex),
      "--tiktoken-pattern");
  check(options.type != "TikTokenizer" || options.vocab_size.value_or(vocab_size) == vocab_size,
        "--vocab-size");
  check(given_count == special_count || given_count == TokenizerOptions().tiktoken_num_special_tokens,
        "--tiktoken-num-special-tokens");
}

BpeParts read_tekken(const std::string& path, const TokenizerOptions& options) {
  const JsonFile file(path);
  const Json config = field(file.root(), "config");
  const auto regex = field<std::string_view>(config, "pattern");
  const auto vocab_size = field<std::int64_t>(config, "default_vocab_size");
  const auto special_count = field<std::int64_t>(config, "default_num_special_tokens");
  const std::vector<std::string> names = read_tekken_special_tokens(file.root());
  if (special_count < std::ssize(names) || vocab_size < special_count || vocab_size > kMaxTokens) {
    throw Error(
        std::format("its config has {} tokens, {} of them special, which does not fit the {} that it names",
                    vocab_size, special_count, names.size()));
  }
  check_flags_agree(options, regex, vocab_size, special_count);
  BpeParts parts;
  parts.spec = read_ranked_list(field<simdjson::dom::array>(file.root(), "vocab"), special_count, vocab_size);
  // As in the reference, text that spells a special token stays text.
  parts.control_tokens = numbered_special_tokens(names, special_count);
  for (const AddedToken& token : parts.control_tokens) parts.added.add(token.text, token.id);
  add_tiktoken_steps(regex, parts.chain);
  const auto if_special = [&](const char* name) { return parts.added.find(name) != kNoToken ? name : ""; };
  parts.bos_token = if_special("<s>");
  parts.eos_token = if_special("</s>");
  parts.pad_token = if_special("<pad>");
  return parts;
}

}  // namespace

std::unique_ptr<Tokenizer> load_tekken(const std::string& path, const TokenizerOptions& options) {
  return naming_file(path, [&] { return make_tokenizer(read_tekken(path, options), options); });
}

}  // namespace dcp
