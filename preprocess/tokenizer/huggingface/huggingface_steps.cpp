#include "tokenizer/huggingface/huggingface_steps.h"

#include <algorithm>
#include <format>

namespace dcp {
namespace {

using Array = simdjson::dom::array;

[[noreturn]] void refuse(std::string_view part, std::string_view name) {
  throw Error(std::format("the {} {} is not supported", part, name));
}

SplitBehavior read_behavior(Json split) {
  constexpr std::string_view kNames[] = {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext",
                                         "Contiguous"};
  const auto name = optional_field<std::string_view>(split, "behavior").value_or(kNames[0]);
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) refuse("split behavior", name);
  return static_cast<SplitBehavior>(found - kNames);
}

void mark_spaces(const std::string& marker, std::string_view scheme, ChainBuilder& chain) {
  if (!scheme.empty() && scheme != "always" && scheme != "first" && scheme != "never")
    refuse("prepend_scheme", scheme);
  chain.replace(" ", marker);
  if (scheme != "never") chain.prepend({marker, {marker}, scheme == "first"});
}

void add_prefix_space(ChainBuilder& chain) { chain.prepend({" ", {" "}}); }

void read_metaspace(Json metaspace, ChainBuilder& chain) {
  const std::string marker(field<std::string_view>(metaspace, "replacement"));
  const bool prepends = flag_field(metaspace, "add_prefix_space", true);
  mark_spaces(marker, prepends ? text_field(metaspace, "prepend_scheme") : "never", chain);
  if (flag_field(metaspace, "split", true)) chain.split_on_text(marker, SplitBehavior::kMergedWithNext);
}

// Version 2.0 names each pattern's dialect. dcp implements Oniguruma's, but the patterns that it has built in
// mean the same in both.
std::string_view read_regex(Json regex) {
  if (regex.is_string()) return as<std::string_view>(regex, "Regex");
  const auto pattern = field<std::string_view>(regex, "pattern");
  const auto syntax = field<std::string_view>(regex, "syntax");
  const auto has_it = [&](const KnownPattern& known) {
    return std::ranges::contains(known.regexes, pattern);
  };
  if (syntax != "oniguruma" && !(syntax == "fancy_regex" && std::ranges::any_of(known_patterns(), has_it))) {
    throw Error(
        std::format("the pattern {:?} has the syntax {}, and dcp supports only oniguruma", pattern, syntax));
  }
  return pattern;
}

std::int32_t read_id(Json id) {
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(as<std::int64_t>(id, "id"), kNoToken, kMostTokens));
}

void read_template(Json processor, std::vector<std::int32_t>& prefix, std::vector<std::int32_t>& suffix) {
  int texts = 0;
  for (const Json item : field<Array>(processor, "single")) {
    // Version 1.0 names a special token, and version 2.0 lists its ids in place.
    const std::optional<Json> special = optional_field(item, "SpecialToken");
    if (!special && !optional_field(item, "ids")) {
      ++texts;
      continue;
    }
    const Json token =
        special ? field(field(processor, "special_tokens"), field<std::string_view>(*special, "id")) : item;
    for (const Json id : field<Array>(token, "ids")) (texts == 0 ? prefix : suffix).push_back(read_id(id));
  }
  if (texts != 1) refuse("post-processor", "template that drops or repeats the text");
}

}  // namespace

void read_normalizer(Json normalizer, std::string_view version, ChainBuilder& chain) {
  const auto type = field<std::string_view>(normalizer, "type");
  if (type == "Sequence") {
    for (const Json part : field<Array>(normalizer, "normalizers")) read_normalizer(part, version, chain);
  } else if (type == "Prepend") {
    chain.prepend({std::string(field<std::string_view>(normalizer, "prepend"))});
  } else if (type == "Replace") {
    const auto text = optional_field<std::string_view>(field(normalizer, "pattern"), "String");
    if (!text) refuse("normalizer", "Replace with a Regex");
    chain.replace(std::string(*text), std::string(field<std::string_view>(normalizer, "content")));
  } else if (version != "1.0" && type.starts_with("NF")) {
    throw Error(
        std::format("{} in a file of version {} is not supported, because tokenizers 1.0 normalizes by a "
                    "newer Unicode than dcp does. Give the model's original tokenizer.json",
                    type, version));
  } else {
    chain.normalize_unicode(type);
  }
}

void read_piece_normalizer(Json normalizer, ChainBuilder& chain) {
  const auto type = field<std::string_view>(normalizer, "type");
  if (type == "PrefixSpace") return add_prefix_space(chain);
  if (type != "Metaspace") refuse("piece normalizer", type);
  if (const auto match = field<std::string_view>(normalizer, "whitespace_match"); match != "only_space")
    refuse("whitespace_match", match);
  mark_spaces(std::string(field<std::string_view>(normalizer, "replacement")),
              field<std::string_view>(normalizer, "prepend"), chain);
}

void read_pre_tokenizer(Json pre_tokenizer, ChainBuilder& chain) {
  const auto type = field<std::string_view>(pre_tokenizer, "type");
  if (type == "Sequence") {
    for (const Json part : field<Array>(pre_tokenizer, "pretokenizers")) read_pre_tokenizer(part, chain);
  } else if (type == "ByteLevel") {
    if (field<bool>(pre_tokenizer, "add_prefix_space")) add_prefix_space(chain);
    if (flag_field(pre_tokenizer, "use_regex", true)) chain.split_on_regex(known_pattern("gpt2").regexes[0]);
    chain.spell_bytes();
  } else if (type == "Split") {
    const Json pattern = field(pre_tokenizer, "pattern");
    const bool invert = flag_field(pre_tokenizer, "invert");
    if (const auto regex = optional_field(pattern, "Regex")) {
      chain.split_on_regex(read_regex(*regex), read_behavior(pre_tokenizer), invert);
    } else {
      chain.split_on_text(field<std::string_view>(pattern, "String"), read_behavior(pre_tokenizer), invert);
    }
  } else if (type == "Metaspace") {
    read_metaspace(pre_tokenizer, chain);
  } else if (type == "Digits") {
    chain.split_on_regex(flag_field(pre_tokenizer, "individual_digits") ? R"(\p{RustNumeric})"
                                                                        : R"(\p{RustNumeric}+)");
  } else if (type == "Punctuation") {
    chain.split_on_regex(R"(\p{RustPunctuation})", read_behavior(pre_tokenizer));
  } else if (type == "Whitespace") {
    chain.split_on_regex(R"(\p{RustWord}+|[^\p{RustWord}\s]+)", SplitBehavior::kRemoved, true);
  } else if (type == "WhitespaceSplit") {
    chain.split_on_regex(R"(\s+)", SplitBehavior::kRemoved);
  } else {
    refuse("pre-tokenizer", type);
  }
}

void read_post_processor(Json processor, BpeRecipe& recipe) {
  const auto type = field<std::string_view>(processor, "type");
  if (type == "ByteLevel") return;  // It changes only offsets.
  if (type == "Sequence") {
    for (const Json part : field<Array>(processor, "processors")) read_post_processor(part, recipe);
    return;
  }
  if (!recipe.prefix_ids.empty() || !recipe.suffix_ids.empty())
    refuse("post-processor", "Sequence of two that add tokens");
  if (type == "TemplateProcessing") {
    read_template(processor, recipe.prefix_ids, recipe.suffix_ids);
  } else if (type == "RobertaProcessing" || type == "BertProcessing") {
    for (const auto& [key, ids] :
         {std::pair("cls", &recipe.prefix_ids), std::pair("sep", &recipe.suffix_ids)}) {
      Json id;
      if (field<Array>(processor, key).at(1).get(id) != simdjson::SUCCESS)
        refuse("post-processor", "without ids");
      ids->push_back(read_id(id));
    }
  } else {
    refuse("post-processor", type);
  }
}

}  // namespace dcp
