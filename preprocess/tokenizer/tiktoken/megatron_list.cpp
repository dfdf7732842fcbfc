#include "tokenizer/tiktoken/megatron_list.h"

#include <algorithm>
#include <format>

#include "dcp/internal/joined.h"
#include "tokenizer/tiktoken/ranks.h"

namespace dcp {
namespace {

constexpr std::int64_t kDefaultVocabSize = 131072;

// The special tokens take the ids below the ranks.
std::vector<AddedToken> special_tokens(const TokenizerOptions& options) {
  const std::vector<std::string> required = {"<unk>", "<s>", "</s>", "<mask>", "<pad>", "<cls>", "<sep>"};
  const std::vector<std::string>& named = options.special_tokens.empty() ? required : options.special_tokens;
  const auto is_named = [&](const std::string& token) { return std::ranges::count(named, token) == 1; };
  const auto is_text = [](const std::string& token) {
    return !token.empty() && simdjson::validate_utf8(token);
  };
  if (!std::ranges::all_of(required, is_named) || !std::ranges::all_of(named, is_text) ||
      std::ssize(named) > options.tiktoken_num_special_tokens) {
    throw UsageError(
        std::format("--tokenizer-special-tokens must include {}, and number at most "
                    "--tiktoken-num-special-tokens",
                    joined(required, " ")));
  }
  return numbered_special_tokens(named, options.tiktoken_num_special_tokens);
}

}  // namespace

std::unique_ptr<Tokenizer> load_megatron_list(const std::string& path, const TokenizerOptions& options) {
  const std::string pattern = options.tiktoken_pattern.empty() ? "v2" : options.tiktoken_pattern;
  if (pattern != "v1" && pattern != "v2") throw UsageError("--tiktoken-pattern must be v1 or v2");
  const std::int64_t vocab_size = options.vocab_size.value_or(kDefaultVocabSize);
  if (vocab_size > kMaxTokens || vocab_size < 256 || vocab_size - 256 < options.tiktoken_num_special_tokens) {
    throw UsageError(std::format(
        "--vocab-size must cover the special tokens and 256 bytes, and be at most {}", kMaxTokens));
  }
  return naming_file(path, [&] {
    BpeParts parts;
    const std::vector<AddedToken> specials = special_tokens(options);
    {
      const JsonFile file(path);
      if (!file.root().is_array())
        throw Error(
            "TikTokenizer needs a rank file, a tekken.json or a JSON list of {rank, token_bytes, token_str}");
      parts.spec = read_ranked_list(as<simdjson::dom::array>(file.root(), "the file"), std::ssize(specials),
                                    vocab_size);
    }
    for (const AddedToken& token : specials) parts.added.add(token.text, token.id);
    parts.chain.find_tokens(specials);
    add_tiktoken_steps(known_pattern(pattern).regexes[0], parts.chain);
    parts.bos_token = "<s>";
    parts.eos_token = "</s>";
    parts.pad_token = "<pad>";
    return make_tokenizer(std::move(parts), options);
  });
}

}  // namespace dcp
