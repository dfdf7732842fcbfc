#include "cache/megatron_names/description.h"

#include <boost/uuid/detail/md5.hpp>

#include <format>

#include "cache/megatron_names/python_text.h"
#include "dcp/internal/float_text.h"
#include "samples/sample_kind.h"

namespace dcp::index {
namespace {

using python::json_integer;
using python::json_list;
using python::json_object;
using python::json_string;
using python::Members;

std::string md5_of(const std::string& text) {
  boost::uuids::detail::md5 md5;
  md5.process_bytes(text.data(), text.size());
  boost::uuids::detail::md5::digest_type digest;  // Words or bytes, by Boost's version.
  md5.get_digest(digest);
  std::string hex;
  for (const auto part : digest) hex += std::format("{:0{}x}", part, 2 * sizeof(part));
  return hex;
}

Description described(std::string_view kind, Split split, Members members) {
  members.emplace(members.begin(), "class", json_string(kind));
  std::string text = json_object(members);
  std::string stem = std::format("{}-{}-{}", md5_of(text), kind, name_of(split));
  return {std::move(text), std::move(stem)};
}

std::string str_of(bool value) { return value ? "True" : "False"; }
std::string or_none(const std::string& text) { return text.empty() ? "None" : text; }

bool is_named_by_type(const std::string& type) {
  return type == "GPT2BPETokenizer" || type.starts_with("Bert");
}

// The keyword arguments with which Megatron makes the tokenizer, each through Python's str().
Members tokenizer_arguments(const DataOptions& options, const TokenizerOptions& tokenizer, Naming naming) {
  const std::string& type = tokenizer.type;
  Members arguments;
  const auto add = [&](std::string_view key, const std::string& value) {
    arguments.emplace_back(key, json_string(value));
  };
  const auto add_if_set = [&](std::string_view key, std::optional<std::int64_t> value) {
    if (value) add(key, std::to_string(*value));
  };
  if (type == "NullTokenizer" || type == "ByteTokenizer") {
    // Megatron reads bytes as a NullTokenizer of 257 ids.
    add_if_set("vocab_size", type == "ByteTokenizer" ? 257 : tokenizer.vocab_size);
    add_if_set("eod_id", tokenizer.null_eod_id);
    add_if_set("pad_id", tokenizer.null_pad_id);
    return arguments;
  }

  const std::string special = python::str_of(tokenizer.special_tokens);
  if (is_named_by_type(type)) {
    add("additional_special_tokens", special);
  } else {
    add("chat_template", options.chat_template.value_or("None"));
  }
  if (is_named_by_type(type) || type == "HuggingFaceTokenizer") {
    add("vocab_file", or_none(tokenizer.vocab_file));
    add("merges_file", or_none(tokenizer.merge_file));
    if (!is_named_by_type(type)) add("additional_special_tokens", special);
    add("use_fast", str_of(tokenizer.hf_use_fast));
    add("trust_remote_code", str_of(tokenizer.trust_remote_code));
    add("include_special_tokens", str_of(tokenizer.hf_include_special_tokens));
    if (naming == Naming::kSince0_20) add("use_gigatoken", str_of(options.use_gigatoken));
    return arguments;
  }
  if (type == "TikTokenizer") {
    if (!tokenizer.tiktoken_pattern.empty()) add("pattern", tokenizer.tiktoken_pattern);
    add_if_set("vocab_size", tokenizer.vocab_size);
    add_if_set("num_special_tokens", tokenizer.tiktoken_num_special_tokens);
  } else {
    add("ignore_extra_whitespaces", str_of(tokenizer.sentencepiece_ignore_extra_whitespaces));
    add("legacy", str_of(tokenizer.sentencepiece_legacy));
  }
  add("special_tokens", tokenizer.special_tokens.empty() ? "None" : special);
  return arguments;
}

std::string split_matrix(const SplitRule& rule) {
  if (!rule.divides()) return "null";
  std::vector<std::string> rows;
  for (const Split split : kSplits) {
    const std::string lower = split == Split::kTrain ? "0" : json_float_text(rule.lower(split));
    rows.push_back(rule.has(split) ? json_list({lower, json_float_text(rule.upper(split))}) : "null");
  }
  return json_list(rows);
}

}  // namespace

std::string describe_tokenizer(const DataOptions& options, const TokenizerOptions* tokenizer, Naming naming) {
  if (tokenizer == nullptr) return "null";
  const std::string& type = tokenizer->type;
  const std::string kind = naming == Naming::kSince0_20 ? "text_tokenizer.MegatronTokenizerText"
                                                        : "models.default_tokenizer.DefaultTokenizerText";
  const std::string path = is_named_by_type(type) ? type : type == "NullTokenizer" ? "" : tokenizer->model;
  Members members = tokenizer_arguments(options, *tokenizer, naming);
  members.insert(members.begin(), {{"class", json_string("megatron.core.tokenizers.text." + kind)},
                                   {"tokenizer_path", path.empty() ? "null" : json_string(path)}});
  return json_object(members);
}

Description describe_dataset(const Job& job, const SetRequest& set, const std::string& prefix,
                             std::optional<std::int64_t> samples, const std::string& tokenizer,
                             const std::string& history) {
  const SplitRule& rule = job.split_rule;
  Members members = {{"dataset_path", json_string(prefix)},
                     {"num_samples", json_integer(samples)},
                     {"index_split", json_string(name_of(set.split))},
                     {"random_seed", json_integer(job.options.seed)},
                     {"sequence_length", json_integer(job.options.seq_length)},
                     {"split", rule.divides() ? json_string(rule.text()) : "null"},
                     {"split_matrix", split_matrix(rule)},
                     {"tokenizer", tokenizer}};
  // Megatron must not take other samples for its own. Argonne's splits round differently.
  if (const std::string kind = job.sample_kind(set); kind != kMegatronSamples)
    members.emplace_back("samples", json_string(kind));
  if (set.epochs > 1) members.emplace_back("epochs", json_integer(set.epochs));
  if (!history.empty()) members.emplace_back("history", json_string(history));
  const std::string_view name = job.kind().traits().cache_class;
  return described(set.mixing == Mixing::kCorpora ? "CorpusFile" : name, set.split, std::move(members));
}

Description describe_blend(const Job& job, const SetRequest& set, const std::vector<std::string>& datasets,
                           const std::vector<double>& weights, std::optional<std::int64_t> size) {
  std::vector<std::string> items;
  items.reserve(weights.size());
  for (const double weight : weights) {
    items.push_back(size ? json_float_text(weight) : json_integer(static_cast<std::int64_t>(weight)));
  }
  Members members = {{"datasets", json_list(datasets)},
                     {"split", json_string(name_of(set.split))},
                     {"weights", json_list(items)},
                     {"size", json_integer(size)}};
  if (set.mixing != Mixing::kCorpora) return described("BlendedDataset", set.split, std::move(members));

  items.clear();
  for (const std::string& corpus : set.list.corpora) items.push_back(json_string(corpus));
  members.insert(members.end(),
                 {{"corpora", json_list(items)},
                  {"train_samples", json_integer(job.train_samples)},
                  {"blend_sample_in_corpus", job.options.blend_sample_in_corpus ? "true" : "false"},
                  {"shuffle_sample_in_corpus", job.options.shuffle_sample_in_corpus ? "true" : "false"}});
  return described("CorpusBlend", set.split, std::move(members));
}

}  // namespace dcp::index
