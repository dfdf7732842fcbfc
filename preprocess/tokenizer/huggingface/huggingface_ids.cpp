#include "tokenizer/huggingface/huggingface_ids.h"

#include <algorithm>
#include <format>

#include <unordered_map>
#include <utility>

#include "dcp/checksum.h"
#include "tokenizer/files/json_file.h"
#include "tokenizer/huggingface/huggingface_models.h"
#include "tokenizer/huggingface/huggingface_settings.h"

namespace dcp {
namespace {

using Array = simdjson::dom::array;

// Unlike a Vocabulary, it takes a token twice, as some Unigram models have it. The last id counts.
class TokenIds {
 public:
  void set(std::string_view token, std::int64_t id) {
    if (id < 0 || id >= INT32_MAX)
      throw Error(std::format("token \"{}\" has the impossible id {}", token, id));
    ids_[token] = static_cast<std::int32_t>(id);
    limit_ = std::max(limit_, id + 1);
    listing_ += std::format("{} {}\n", id, token);
  }
  void append(std::string_view token) { set(token, limit_); }
  void append_if_new(std::string_view token) {
    if (!token.empty() && !ids_.contains(token)) append(token);
  }

  std::optional<std::int32_t> find(std::string_view token) const {
    const auto found = ids_.find(token);
    return token.empty() || found == ids_.end() ? std::nullopt : std::optional(found->second);
  }
  std::int64_t limit() const { return limit_; }
  std::string hash() const { return fingerprint(std::as_bytes(std::span(listing_))); }

 private:
  std::unordered_map<std::string_view, std::int32_t> ids_;  // The tokens must outlive this object.
  std::int64_t limit_ = 0;
  std::string listing_;
};

void read_token_ids(Json vocabulary, TokenIds& ids) {
  if (!vocabulary.is_array()) {
    for (const auto [token, id] : as<simdjson::dom::object>(vocabulary, "vocab"))
      ids.set(token, as<std::int64_t>(id, token));
    return;
  }
  // A Unigram model lists pairs of token and score, in the order of their ids.
  for (const Json pair : as<Array>(vocabulary, "vocab")) {
    std::string_view token;
    if (pair.at(0).get(token) != simdjson::SUCCESS) throw Error("\"vocab\" holds the wrong kind of value");
    ids.append(token);
  }
}

TokenizerInfo read_ids(const std::string& json_path, const SpecialTokens& special,
                       const TokenizerOptions& options) {
  const JsonFile file(json_path);
  TokenIds ids;
  read_token_ids(field(field(file.root(), "model"), "vocab"), ids);
  if (const auto added = optional_field<Array>(file.root(), "added_tokens")) {
    for (const Json token : *added) ids.append_if_new(field<std::string_view>(token, "content"));
  }
  for (const auto& [id, declared] : special.listed) {
    if (!special.has_older_layout || id >= ids.limit()) ids.append_if_new(declared.token.text);
  }
  for (const DeclaredToken& declared : special.named) ids.append_if_new(declared.token.text);
  for (const std::string& token : options.special_tokens) ids.append_if_new(token);

  TokenizerInfo info;
  info.options = options;
  info.hash = ids.hash();
  info.vocab_size = ids.limit();
  info.bos_id = ids.find(special.bos);
  info.eos_id = ids.find(special.eos);
  info.eod_id = options.eod_token.empty() ? info.eos_id : ids.find(options.eod_token);
  info.pad_id = ids.find(special.pad);
  return info;
}

[[noreturn]] void refuse_unknown_class(const std::string& json_path, const SpecialTokens& special) {
  throw UsageError(std::format(
      "{}: the special tokens are left to the defaults of {}, which dcp does not know. Name eos_token and "
      "pad_token (or null) in the tokenizer_config.json beside it",
      json_path, special.unknown_class));
}

}  // namespace

void check_special_tokens_are_known(const std::string& json_path) {
  const SpecialTokens special = read_special_tokens(json_path);
  // Jobs with a BPE model have always run without the defaults, and they must keep running.
  if (!special.unknown_class.empty() && model_type_of(field(JsonFile(json_path).root(), "model")) != "BPE")
    refuse_unknown_class(json_path, special);
}

std::optional<TokenizerInfo> read_huggingface_ids(const std::string& json_path,
                                                  const TokenizerOptions& options) {
  const SpecialTokens special = read_special_tokens(json_path);
  if (!special.unknown_class.empty()) refuse_unknown_class(json_path, special);
  try {
    return read_ids(json_path, special, options);
  } catch (const Error&) {
    return std::nullopt;  // Loading the whole file has a better message for that.
  }
}

}  // namespace dcp
