#include "preprocess/tokenizer/files/huggingface_steps.h"

#include <fmt/core.h>

#include <algorithm>

namespace dcp {
namespace {

using Array = simdjson::dom::array;

[[noreturn]] void refuse(std::string_view part, std::string_view name) {
  throw Error(fmt::format("the {} {} is not supported", part, name));
}

SplitBehavior read_behavior(Json split) {
  constexpr std::string_view kNames[] = {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext",
                                         "Contiguous"};
  const auto name = optional_field<std::string_view>(split, "behavior").value_or(kNames[0]);
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) refuse("split behavior", name);
  return static_cast<SplitBehavior>(found - kNames);
}

void read_metaspace(Json metaspace, ChainBuilder& chain) {
  const std::string marker(field<std::string_view>(metaspace, "replacement"));
  const std::string_view scheme =
      flag_field(metaspace, "add_prefix_space", true) ? text_field(metaspace, "prepend_scheme") : "never";
  if (!scheme.empty() && scheme != "always" && scheme != "first" && scheme != "never")
    refuse("prepend_scheme", scheme);
  chain.replace(" ", marker);
  if (scheme != "never") chain.prepend({marker, {marker}, scheme == "first"});
  if (flag_field(metaspace, "split", true)) chain.split_on_text(marker, SplitBehavior::kMergedWithNext);
}

std::int32_t read_id(Json id) {
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(as<std::int64_t>(id, "id"), kNoToken, kMostTokens));
}

void read_template(Json processor, std::vector<std::int32_t>& prefix, std::vector<std::int32_t>& suffix) {
  int texts = 0;
  for (const Json item : field<Array>(processor, "single")) {
    const std::optional<Json> special = optional_field(item, "SpecialToken");
    if (!special) {
      ++texts;
      continue;
    }
    const Json token = field(field(processor, "special_tokens"), field<std::string_view>(*special, "id"));
    for (const Json id : field<Array>(token, "ids")) (texts == 0 ? prefix : suffix).push_back(read_id(id));
  }
  if (texts != 1) refuse("post-processor", "template that drops or repeats the text");
}

}  // namespace

void read_normalizer(Json normalizer, ChainBuilder& chain) {
  const auto type = field<std::string_view>(normalizer, "type");
  if (type == "Sequence") {
    for (const Json part : field<Array>(normalizer, "normalizers")) read_normalizer(part, chain);
  } else if (type == "Prepend") {
    chain.prepend({std::string(field<std::string_view>(normalizer, "prepend"))});
  } else if (type == "Replace") {
    const auto text = optional_field<std::string_view>(field(normalizer, "pattern"), "String");
    if (!text) refuse("normalizer", "Replace with a Regex");
    chain.replace(std::string(*text), std::string(field<std::string_view>(normalizer, "content")));
  } else {
    chain.normalize_unicode(type);
  }
}

void read_pre_tokenizer(Json pre_tokenizer, ChainBuilder& chain) {
  const auto type = field<std::string_view>(pre_tokenizer, "type");
  if (type == "Sequence") {
    for (const Json part : field<Array>(pre_tokenizer, "pretokenizers")) read_pre_tokenizer(part, chain);
  } else if (type == "ByteLevel") {
    if (field<bool>(pre_tokenizer, "add_prefix_space")) chain.prepend({" ", {" "}});
    if (flag_field(pre_tokenizer, "use_regex", true)) chain.split_on_regex(known_pattern("gpt2").regexes[0]);
    chain.spell_bytes();
  } else if (type == "Split") {
    const Json pattern = field(pre_tokenizer, "pattern");
    const bool invert = flag_field(pre_tokenizer, "invert");
    if (const auto regex = optional_field<std::string_view>(pattern, "Regex")) {
      chain.split_on_regex(*regex, read_behavior(pre_tokenizer), invert);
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
