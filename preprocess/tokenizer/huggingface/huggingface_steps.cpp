#include "tokenizer/huggingface/huggingface_steps.h"

#include <algorithm>
#include <format>

#include "dcp/checksum.h"
#include "tokenizer/files/base64.h"
#include "tokenizer/steps/precompiled.h"
#include "tokenizer/unicode/quote.h"

namespace dcp {
namespace {

using Array = simdjson::dom::array;

[[noreturn]] void refuse(std::string_view part, std::string_view name) {
  throw Error(std::format("the {} {} is not supported", part, name));
}

void refuse_newer_unicode(std::string_view step, std::string_view version) {
  if (version == "1.0") return;
  throw Error(
      std::format("{} in a file of version {} is not supported, because tokenizers 1.0 runs it with a "
                  "newer Unicode than dcp does. Give the model's original tokenizer.json",
                  step, version));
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
      std::clamp<std::int64_t>(as<std::int64_t>(id, "id"), kNoToken, kMaxTokens));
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

void read_replace(Json normalizer, ChainBuilder& chain) {
  const Json pattern = field(normalizer, "pattern");
  const std::string content(field<std::string_view>(normalizer, "content"));
  const std::optional<Json> listed = optional_field(pattern, "Regex");
  if (!listed) return chain.replace(std::string(field<std::string_view>(pattern, "String")), content);
  const std::string_view regex = read_regex(*listed);
  // The reference places a replacement at the end of its match. That matters only to a marker that is
  // prepended to the start of the text, and none is prepended to a space or to another marker.
  chain.normalize(replace_matches(regex, content),
                  std::format("matches {} {}", unicode::quote(regex), unicode::quote(content)),
                  {.may_drop_start = content != " " && content != kSpaceMarker});
}

void read_precompiled(Json normalizer, ChainBuilder& chain) {
  std::string map;
  if (!decode_base64(field<std::string_view>(normalizer, "precompiled_charsmap"), map))
    throw Error("\"precompiled_charsmap\" is not base64");
  chain.normalize(precompiled_normalizer(map), "precompiled " + fingerprint(std::as_bytes(std::span(map))));
}

// Whether a pre-tokenizer does nothing but start a piece at each `marker`.
bool only_splits_before(std::optional<Json> pre_tokenizer, std::string_view marker) {
  return pre_tokenizer && text_field(*pre_tokenizer, "type") == "Split" &&
         !flag_field(*pre_tokenizer, "invert") &&
         read_behavior(*pre_tokenizer) == SplitBehavior::kMergedWithNext &&
         text_field(field(*pre_tokenizer, "pattern"), "String") == marker;
}

}  // namespace

void add_bert_normalizer(const BertNormalizerOptions& options, ChainBuilder& chain) {
  const std::string identity = std::format("bert {} {} {} {}", options.clean_text, options.isolate_ideographs,
                                           options.strip_accents, options.lowercase);
  chain.normalize(bert_normalizer(options), identity, {.may_drop_start = true});
}

void read_normalizer(Json normalizer, std::string_view version, ChainBuilder& chain) {
  const auto type = field<std::string_view>(normalizer, "type");
  if (type.starts_with("NF") || type == "Lowercase" || type == "BertNormalizer")
    refuse_newer_unicode(type, version);
  if (type == "Sequence") {
    for (const Json part : field<Array>(normalizer, "normalizers")) read_normalizer(part, version, chain);
  } else if (type == "Prepend") {
    chain.prepend({std::string(field<std::string_view>(normalizer, "prepend"))});
  } else if (type == "Replace") {
    read_replace(normalizer, chain);
  } else if (type == "Precompiled") {
    read_precompiled(normalizer, chain);
  } else if (type == "Strip") {
    const bool left = field<bool>(normalizer, "strip_left");
    const bool right = field<bool>(normalizer, "strip_right");
    chain.normalize(strip(left, right), std::format("strip {} {}", left, right), {.may_drop_start = left});
  } else if (type == "Nmt") {
    chain.normalize(nmt_normalizer(), type, {.may_drop_start = true});
  } else if (type == "Lowercase") {
    chain.normalize(lowercase_normalizer(), type);
  } else if (type == "StripAccents") {
    chain.normalize(strip_accents_normalizer(), type, {.may_drop_start = true});
  } else if (type == "BertNormalizer") {
    const bool lowercase = field<bool>(normalizer, "lowercase");
    add_bert_normalizer(
        {field<bool>(normalizer, "clean_text"), field<bool>(normalizer, "handle_chinese_chars"),
         flag_field(normalizer, "strip_accents", lowercase), lowercase},
        chain);
  } else {
    chain.normalize_unicode(type);
  }
}

void read_piece_normalizer(Json normalizer, std::optional<Json> pre_tokenizer, ChainBuilder& chain) {
  const auto type = field<std::string_view>(normalizer, "type");
  if (type == "PrefixSpace") return add_prefix_space(chain);
  if (type != "Metaspace") refuse("piece normalizer", type);
  const std::string marker(field<std::string_view>(normalizer, "replacement"));
  const auto scheme = field<std::string_view>(normalizer, "prepend");
  const auto match = field<std::string_view>(normalizer, "whitespace_match");
  // This is how version 2.0 writes the WhitespaceSplit and Metaspace of T5 and XLM-R.
  if (match == "any_unicode" && scheme == "always" && only_splits_before(pre_tokenizer, marker)) {
    chain.split_on_whitespace(false);
  } else if (match != "only_space") {
    refuse("whitespace_match", match);
  }
  mark_spaces(marker, scheme, chain);
}

void read_pre_tokenizer(Json pre_tokenizer, std::string_view version, ChainBuilder& chain) {
  const auto type = field<std::string_view>(pre_tokenizer, "type");
  if (type == "Sequence") {
    for (const Json part : field<Array>(pre_tokenizer, "pretokenizers"))
      read_pre_tokenizer(part, version, chain);
  } else if (type == "ByteLevel") {
    if (field<bool>(pre_tokenizer, "add_prefix_space")) add_prefix_space(chain);
    if (flag_field(pre_tokenizer, "use_regex", true)) chain.split_on_regex(known_pattern("gpt2").regexes[0]);
    chain.byte_level();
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
    chain.split_on_whitespace(false);
  } else if (type == "BertPreTokenizer") {
    refuse_newer_unicode(type, version);
    chain.split_on_whitespace(true);
  } else {
    refuse("pre-tokenizer", type);
  }
}

void read_post_processor(Json processor, TokenizerParts& parts) {
  const auto type = field<std::string_view>(processor, "type");
  if (type == "ByteLevel") return;  // It changes only offsets.
  if (type == "Sequence") {
    for (const Json part : field<Array>(processor, "processors")) read_post_processor(part, parts);
    return;
  }
  if (!parts.prefix_ids.empty() || !parts.suffix_ids.empty())
    refuse("post-processor", "Sequence of two that add tokens");
  if (type == "TemplateProcessing") {
    read_template(processor, parts.prefix_ids, parts.suffix_ids);
  } else if (type == "RobertaProcessing" || type == "BertProcessing") {
    for (const auto& [key, ids] :
         {std::pair("cls", &parts.prefix_ids), std::pair("sep", &parts.suffix_ids)}) {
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
