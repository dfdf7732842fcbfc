#include "tokenizer/huggingface/huggingface.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <future>
#include <set>

#include "dcp/file.h"
#include "tokenizer/files/added_token_list.h"
#include "tokenizer/huggingface/huggingface_merges.h"
#include "tokenizer/huggingface/huggingface_settings.h"
#include "tokenizer/huggingface/huggingface_steps.h"

namespace dcp {
namespace {

using Array = simdjson::dom::array;
using Object = simdjson::dom::object;

constexpr const char* kGpt2Special = "<|endoftext|>";

Vocabulary read_vocabulary(Json tokens) {
  const auto object = as<Object>(tokens, "vocab");
  Vocabulary vocabulary(object.size());
  for (const auto [token, id] : object) vocabulary.add(token, as<std::int64_t>(id, token));
  return vocabulary;
}

BpeSpec read_model(Json model) {
  // Old files name no type.
  const std::string_view type = text_field(model, "type");
  if (type.empty() ? !optional_field(model, "merges") : type != "BPE") {
    throw Error(std::format(
        "the model {} is not supported, only BPE. For a unigram model, give its SentencePiece file",
        type.empty() ? "without merges" : type));
  }
  if (optional_field<double>(model, "dropout").value_or(0) != 0) throw Error("BPE dropout is not supported");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!text_field(model, affix).empty()) throw Error(std::format("BPE with {} is not supported", affix));
  }
  BpeSpec spec;
  spec.vocabulary = read_vocabulary(field(model, "vocab"));
  spec.byte_fallback = flag_field(model, "byte_fallback");
  spec.ignore_merges = flag_field(model, "ignore_merges");
  spec.fuse_unknown = flag_field(model, "fuse_unk");
  if (const std::string_view unknown = text_field(model, "unk_token"); !unknown.empty()) {
    spec.unknown_id = spec.vocabulary.find(unknown);
    spec.unknown_is_error = spec.unknown_id == kNoToken;
  }
  spec.merges = read_json_merges(field<Array>(model, "merges"), spec.vocabulary);
  return spec;
}

// A cut merges.txt still parses, and would give other ids. It leaves tokens that two others spell but that no
// merge makes, which a whole file does only for the odd special token.
void check_merges_complete(const BpeSpec& spec) {
  const Vocabulary& vocabulary = spec.vocabulary;
  std::vector<bool> made(vocabulary.id_limit());
  for (const Merge& merge : spec.merges) made[merge.result] = true;
  std::int32_t stranded = 0;
  for (std::int32_t id = 0; id < vocabulary.id_limit(); ++id) {
    const std::string_view token = made[id] ? "" : vocabulary.token(id);
    bool splits = false;
    for (std::size_t cut = 1; cut < token.size() && !splits; ++cut) {
      splits =
          vocabulary.find(token.substr(0, cut)) != kNoToken && vocabulary.find(token.substr(cut)) != kNoToken;
    }
    stranded += splits ? 1 : 0;
  }
  if (stranded > vocabulary.count() / 1000) {
    throw Error(std::format(
        "no merge makes {} of the vocabulary's tokens. The file is cut, or goes with another vocabulary",
        stranded));
  }
}

// Returns the ids that the file lists.
std::set<std::int64_t> read_added_tokens(Json root, AddedTokenList& added) {
  std::set<std::int64_t> listed_ids;
  const std::optional<Array> tokens = optional_field<Array>(root, "added_tokens");
  if (!tokens) return listed_ids;
  for (const Json token : *tokens) {
    const DeclaredToken declared{{.text = std::string(field<std::string_view>(token, "content")),
                                  .single_word = flag_field(token, "single_word"),
                                  .strip_left = flag_field(token, "lstrip"),
                                  .strip_right = flag_field(token, "rstrip"),
                                  .special = flag_field(token, "special")},
                                 flag_field(token, "normalized")};
    added.add(declared);
    if (std::int64_t id = 0; token["id"].get(id) == simdjson::SUCCESS) listed_ids.insert(id);
  }
  return listed_ids;
}

// As AutoTokenizer does. In the older layout, tokenizer.json overrules added_tokens.json.
void add_settings(const SpecialTokens& settings, const std::set<std::int64_t>& in_file,
                  AddedTokenList& added) {
  for (const auto& [id, declared] : settings.listed) {
    if (!settings.has_older_layout || !in_file.contains(id)) added.add(declared);
  }
  // A name keeps the options of a listed token, but not those of an earlier name.
  std::vector<DeclaredToken> named = settings.named;
  std::erase_if(named, [&](const DeclaredToken& declared) { return added.contains(declared.token.text); });
  for (const DeclaredToken& declared : named) added.add(declared);
}

BpeRecipe read_tokenizer_json(const std::string& path, const TokenizerOptions& options,
                              std::future<SpecialTokens>& pending_settings) {
  const JsonFile file(path);
  const Json root = file.root();
  if (!optional_field(root, "model")) {
    throw Error(root.is_array() ? "this looks like a tiktoken vocabulary. Add --tokenizer-type TikTokenizer"
                                : "this is not a tokenizer.json, since it has no \"model\"");
  }
  // `tokenizers` 1.0 writes version 2.0. A later version may hold steps that would be passed over here.
  const std::string_view version = optional_field<std::string_view>(root, "version").value_or("1.0");
  if (version != "1.0" && version != "2.0") {
    throw Error(
        std::format("the file has version {:?}, and dcp reads only 1.0 and 2.0. Use a newer dcp", version));
  }
  BpeRecipe recipe;
  recipe.spec = read_model(field(root, "model"));
  AddedTokenList in_file(recipe.spec.vocabulary);
  const std::set<std::int64_t> listed_ids = read_added_tokens(root, in_file);
  const SpecialTokens settings = pending_settings.get();
  AddedTokenList added = in_file;
  add_settings(settings, listed_ids, added);
  in_file.add_special(options.special_tokens);
  added.add_special(options.special_tokens);
  recipe.added = added.vocabulary();
  recipe.bos_token = settings.bos;
  recipe.eos_token = settings.eos;
  recipe.pad_token = settings.pad;
  const auto find_tokens = [&](bool normalized) {
    recipe.chain.find_tokens(added.sought(normalized, recipe.chain),
                             in_file.sought(normalized, recipe.chain));
  };
  find_tokens(false);
  if (const auto normalizer = optional_field(root, "normalizer"))
    read_normalizer(*normalizer, version, recipe.chain);
  find_tokens(true);
  if (const auto normalizer = optional_field(root, "piece_normalizer"))
    read_piece_normalizer(*normalizer, recipe.chain);
  if (const auto splitter = optional_field(root, "pre_tokenizer"))
    read_pre_tokenizer(*splitter, recipe.chain);
  if (flag_field(field(root, "model"), "byte_level")) recipe.chain.spell_bytes();
  if (const auto processor = optional_field(root, "post_processor")) read_post_processor(*processor, recipe);
  return recipe;
}

}  // namespace

std::string find_tokenizer_json(const std::string& path) {
  const std::optional<FileStatus> status = file_status(path);
  const bool is_folder = status && status->is_directory;
  std::string json_path = is_folder ? (std::filesystem::path(path) / "tokenizer.json").string() : path;
  if (is_folder && !file_status(json_path)) {
    throw Error(
        std::format("{}: there is no tokenizer.json here. Give --tokenizer-model a SentencePiece model's own "
                    "path, or give --vocab-file and --merge-file",
                    path));
  }
  return json_path;
}

std::unique_ptr<Tokenizer> load_huggingface(const std::string& path, const TokenizerOptions& options) {
  const std::string json_path = find_tokenizer_json(path);
  // On a second thread, since the settings can pass a megabyte.
  std::future<SpecialTokens> settings = std::async(read_special_tokens, json_path);
  BpeRecipe recipe =
      naming_file(json_path, [&] { return read_tokenizer_json(json_path, options, settings); });
  return naming_file(json_path, [&] { return make_bpe_tokenizer(std::move(recipe), options); });
}

std::unique_ptr<Tokenizer> load_vocab_and_merges(const TokenizerOptions& options) {
  BpeRecipe recipe;
  recipe.spec.vocabulary =
      naming_file(options.vocab_file, [&] { return read_vocabulary(JsonFile(options.vocab_file).root()); });
  naming_file(options.merge_file, [&] {
    const TextFile file(options.merge_file);
    recipe.spec.merges = read_merge_lines(file.text(), recipe.spec.vocabulary);
    check_merges_complete(recipe.spec);
  });
  AddedTokenList added(recipe.spec.vocabulary);
  added.add_special({kGpt2Special});
  added.add_special(options.special_tokens);
  recipe.added = added.vocabulary();
  recipe.chain.find_tokens(added.sought(false, recipe.chain));
  recipe.chain.split_on_regex(known_pattern("gpt2").regexes[0]);
  recipe.chain.spell_bytes();
  recipe.bos_token = recipe.eos_token = kGpt2Special;
  return make_bpe_tokenizer(std::move(recipe), options);
}

}  // namespace dcp
