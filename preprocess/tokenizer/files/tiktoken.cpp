#include "tokenizer/files/tiktoken.h"

#include <algorithm>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <format>

#include "dcp/internal/joined.h"
#include "tokenizer/bpe/byte_alphabet.h"
#include "tokenizer/bpe_tokenizer.h"
#include "tokenizer/files/json_file.h"

namespace dcp {
namespace {

constexpr std::int64_t kDefaultVocabSize = 131072;

std::string from_base64(std::string_view text) {
  namespace it = boost::archive::iterators;
  using Bytes = it::transform_width<it::binary_from_base64<const char*>, 8, 6>;
  const auto padding = static_cast<std::size_t>(std::ranges::count(text, '='));
  try {
    if (!text.empty() && text.size() % 4 == 0 && padding <= 2) {
      std::string bytes(Bytes(text.data()), Bytes(text.data() + text.size()));
      bytes.resize(bytes.size() - padding);
      return bytes;
    }
  } catch (const it::dataflow_exception& error) {
    throw Error(std::format("token_bytes {:?}: {}", text, error.what()));
  }
  throw Error(std::format("token_bytes {:?} is not base64", text));
}

// They take the ids below the ranks.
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
  std::vector<AddedToken> tokens;
  tokens.reserve(options.tiktoken_num_special_tokens);
  for (std::int32_t id = 0; id < options.tiktoken_num_special_tokens; ++id) {
    tokens.push_back({id < std::ssize(named) ? named[id] : std::format("<SPECIAL_{}>", id), id});
  }
  return tokens;
}

void read_ranks(Json root, std::int64_t first_id, std::int64_t vocab_size, BpeSpec& spec) {
  if (!root.is_array()) throw Error("TikTokenizer needs a JSON list of {rank, token_bytes, token_str}");
  const auto entries = as<simdjson::dom::array>(root, "the file");
  if (first_id + static_cast<std::int64_t>(entries.size()) < vocab_size) {
    throw Error(std::format("its {} tokens and {} special ones are fewer than --vocab-size {}",
                            entries.size(), first_id, vocab_size));
  }
  spec.vocabulary = Vocabulary(vocab_size);
  std::vector<std::int32_t> ranks(first_id, kNoRank);
  std::string token;
  for (const Json entry : entries) {
    const std::int64_t id = std::ssize(ranks);
    if (id == vocab_size) break;
    const std::string bytes = from_base64(field<std::string_view>(entry, "token_bytes"));
    const std::int64_t rank = id - first_id;
    if (field<std::int64_t>(entry, "rank") != rank ||
        (rank < 256 && bytes != std::string(1, static_cast<char>(rank)))) {
      throw Error(
          std::format("entry {} is out of order: ranks count up from 0, and start with the 256 bytes", rank));
    }
    token.clear();
    byte_alphabet::spell(bytes, token);
    spec.vocabulary.add(token, id);
    ranks.push_back(static_cast<std::int32_t>(rank));
  }
  spec.merges = merges_from_ranks(spec.vocabulary, ranks);
  spec.ignore_merges = true;
}

}  // namespace

std::unique_ptr<Tokenizer> load_tiktoken(const TokenizerOptions& options) {
  const std::string pattern = options.tiktoken_pattern.empty() ? "v2" : options.tiktoken_pattern;
  if (pattern != "v1" && pattern != "v2") throw UsageError("--tiktoken-pattern must be v1 or v2");
  const std::int64_t vocab_size = options.vocab_size.value_or(kDefaultVocabSize);
  if (vocab_size > kMostTokens || vocab_size < 256 ||
      vocab_size - 256 < options.tiktoken_num_special_tokens) {
    throw UsageError(std::format(
        "--vocab-size must cover the special tokens and 256 bytes, and be at most {}", kMostTokens));
  }
  return naming_file(options.model, [&] {
    BpeRecipe recipe;
    std::vector<AddedToken> specials = special_tokens(options);
    read_ranks(JsonFile(options.model).root(), std::ssize(specials), vocab_size, recipe.spec);
    for (const AddedToken& token : specials) recipe.added.add(token.text, token.id);
    for (AddedToken& token : specials) token.special = true;
    recipe.chain.find_tokens(specials);
    recipe.chain.split_on_regex(known_pattern(pattern).regexes[0]);
    recipe.chain.spell_bytes();
    recipe.bos_token = "<s>";
    recipe.eos_token = "</s>";
    recipe.pad_token = "<pad>";
    return make_bpe_tokenizer(std::move(recipe), options);
  });
}

}  // namespace dcp
