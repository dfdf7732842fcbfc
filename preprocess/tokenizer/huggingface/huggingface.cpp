#include "tokenizer/huggingface/huggingface.h"

#include <algorithm>
#include <format>
#include <future>
#include <set>

#include "tokenizer/files/file_kind.h"
#include "tokenizer/huggingface/added_token_list.h"
#include "tokenizer/huggingface/huggingface_merges.h"
#include "tokenizer/huggingface/huggingface_models.h"
#include "tokenizer/huggingface/huggingface_settings.h"
#include "tokenizer/huggingface/huggingface_steps.h"

namespace dcp {
namespace {

using Array = simdjson::dom::array;

constexpr const char* kGpt2Special = "<|endoftext|>";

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

// Returns the version of the file's layout.
std::string_view check_layout(Json root) {
  if (root.is_array())
    throw Error(std::format("this looks like {}", advice_for(TokenizerFileKind::kMegatronList)));
  if (!optional_field(root, "model")) {
    throw Error(
        "this is not a tokenizer.json, since it has no \"model\". For a vocab.json, give --vocab-file and "
        "--merge-file");
  }
  // `tokenizers` 1.0 writes version 2.0. A later version may hold steps that would be passed over here.
  const std::string_view version = optional_field<std::string_view>(root, "version").value_or("1.0");
  if (version != "1.0" && version != "2.0") {
    throw Error(
        std::format("the file has version {:?}, and dcp reads only 1.0 and 2.0. Use a newer dcp", version));
  }
  return version;
}

// Reads everything but the model, whose vocabulary is given.
TokenizerParts read_parts(Json root, const Vocabulary& vocabulary, const SpecialTokens& settings,
                          const TokenizerOptions& options) {
  const std::string_view version = check_layout(root);
  TokenizerParts parts;
  AddedTokenList in_file(vocabulary);
  const std::set<std::int64_t> listed_ids = read_added_tokens(root, in_file);
  AddedTokenList added = in_file;
  add_settings(settings, listed_ids, added);
  in_file.add_special(options.special_tokens);
  added.add_special(options.special_tokens);
  parts.added = added.vocabulary();
  parts.bos_token = settings.bos;
  parts.eos_token = settings.eos;
  parts.pad_token = settings.pad;
  const auto find_tokens = [&](bool normalized) {
    parts.chain.find_tokens(added.to_match(normalized, parts.chain),
                            in_file.to_match(normalized, parts.chain));
  };
  find_tokens(false);
  if (const auto normalizer = optional_field(root, "normalizer"))
    read_normalizer(*normalizer, version, parts.chain);
  find_tokens(true);
  if (const auto normalizer = optional_field(root, "piece_normalizer"))
    read_piece_normalizer(*normalizer, optional_field(root, "pre_tokenizer"), parts.chain);
  if (const auto splitter = optional_field(root, "pre_tokenizer"))
    read_pre_tokenizer(*splitter, version, parts.chain);
  if (flag_field(field(root, "model"), "byte_level")) parts.chain.byte_level();
  if (const auto processor = optional_field(root, "post_processor")) read_post_processor(*processor, parts);
  return parts;
}

// Most of a BPE file is its merges, which `tokenizers` writes last and on lines of their own. They are parsed
// in small parts, which takes much less memory and time than parsing the whole file. Returns nothing if the
// file has another layout or any fault. The caller then parses it whole, which also gives an error its right
// place.
std::optional<BpeParts> read_bpe_in_parts(const std::string& path, std::string_view text,
                                          const std::shared_future<SpecialTokens>& settings,
                                          const TokenizerOptions& options) try {
  const std::string_view merges = find_final_merges(text);
  if (merges.empty()) return std::nullopt;
  // A number stands in for the list. Finding it in the model shows that the list was the model's.
  const std::size_t offset = merges.data() - text.data();
  const std::string end = std::to_string(offset) + std::string(text.substr(offset + merges.size()));
  const HugeArray<char> outline(offset + end.size() + simdjson::SIMDJSON_PADDING);
  std::ranges::copy(end, std::ranges::copy(text.substr(0, offset), outline.data()).out);
  const JsonFile file(path, {outline.data(), offset + end.size()});
  const Json model = field(file.root(), "model");
  if (model_type_of(model) != "BPE" || field<std::uint64_t>(model, "merges") != offset) return std::nullopt;
  BpeSpec spec = read_bpe_model(model);
  spec.merges = read_merges_in_parts(merges, spec.vocabulary);
  TokenizerParts parts = read_parts(file.root(), spec.vocabulary, settings.get(), options);
  return BpeParts{std::move(parts), std::move(spec)};
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::unique_ptr<Tokenizer> load_huggingface(const std::string& json_path, const TokenizerOptions& options) {
  // The settings are read on a second thread, since they can pass a megabyte.
  const std::shared_future<SpecialTokens> settings = std::async(read_special_tokens, json_path);
  return naming_file(json_path, [&] {
    std::optional<TextFile> text(std::in_place, json_path, TextFile::Unchecked());
    if (std::optional<BpeParts> parts = read_bpe_in_parts(json_path, text->text(), settings, options)) {
      text.reset();
      return make_tokenizer(*std::move(parts), options);
    }
    std::optional<JsonFile> file(std::in_place, json_path, text->text());
    text.reset();
    const Json root = file->root();
    check_layout(root);
    const Json listed = field(root, "model");
    if (model_type_of(listed) != "BPE") {
      std::unique_ptr<const Model> model = read_other_model(listed, json_path);
      TokenizerParts parts = read_parts(root, model->vocabulary(), settings.get(), options);
      return make_tokenizer(std::move(parts), std::move(model), options);
    }
    BpeSpec spec = read_bpe_model(listed);
    spec.merges = read_json_merges(field<Array>(listed, "merges"), spec.vocabulary);
    TokenizerParts parts = read_parts(root, spec.vocabulary, settings.get(), options);
    file.reset();  // The parsed file is several times the size of the model, so it goes before the tables are
                   // built.
    return make_tokenizer({std::move(parts), std::move(spec)}, options);
  });
}

std::unique_ptr<Tokenizer> load_vocab_and_merges(const TokenizerOptions& options) {
  BpeParts parts;
  parts.spec.vocabulary =
      naming_file(options.vocab_file, [&] { return read_vocabulary(JsonFile(options.vocab_file).root()); });
  naming_file(options.merge_file, [&] {
    const TextFile file(options.merge_file);
    parts.spec.merges = read_merge_lines(file.text(), parts.spec.vocabulary);
    check_merges_complete(parts.spec);
  });
  AddedTokenList added(parts.spec.vocabulary);
  added.add_special({kGpt2Special});
  added.add_special(options.special_tokens);
  parts.added = added.vocabulary();
  parts.chain.find_tokens(added.to_match(false, parts.chain));
  parts.chain.split_on_regex(known_pattern("gpt2").regexes[0]);
  parts.chain.byte_level();
  parts.bos_token = parts.eos_token = kGpt2Special;
  return make_tokenizer(std::move(parts), options);
}

}  // namespace dcp
