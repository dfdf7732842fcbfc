#include "tokenizer/subword_tokenizer.h"

#include <algorithm>
#include <mutex>

#include "dcp/checksum.h"
#include "dcp/error.h"
#include "tokenizer/bpe/byte_alphabet.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

std::int32_t find_in(const Vocabulary& added, const Vocabulary& vocabulary, std::string_view token) {
  const std::int32_t id = added.find(token);
  return id != kNoToken ? id : vocabulary.find(token);
}

class SubwordTokenizer final : public Tokenizer {
 public:
  // `chain` is the finished chain of `parts`.
  SubwordTokenizer(TokenizerParts& parts, Chain chain, std::unique_ptr<const Model> model,
                   const TokenizerOptions& options)
      : chain_(std::move(chain)),
        decode_rules_(parts.chain.decode_rules()),
        model_(std::move(model)),
        added_(std::move(parts.added)) {
    added_tokens_ = parts.chain.tokens();
    added_tokens_.append_range(parts.control_tokens);
    info_.options = options;
    info_.vocab_size = std::max(model_->vocabulary().id_limit(), added_.id_limit());
    info_.bos_id = find_token(parts.bos_token);
    info_.eos_id = find_token(parts.eos_token);
    info_.pad_id = find_token(parts.pad_token);
    const std::string identity = parts.chain.description() + model_->fingerprint();
    info_.hash = fingerprint(std::as_bytes(std::span(identity)));
    if (const std::string& settings = parts.chain.settings_description(); !settings.empty())
      info_.hash += "+" + fingerprint(std::as_bytes(std::span(settings)));  // See tokenizer_hash.h.
    for (const auto* ids : {&parts.prefix_ids, &parts.suffix_ids}) {
      if (std::ranges::any_of(*ids, [&](std::int32_t id) { return id < 0 || id >= info_.vocab_size; })) {
        throw Error("the post-processor adds an id that is outside the vocabulary");
      }
    }
    if (!info_.bos_id && parts.prefix_ids.size() == 1) info_.bos_id = parts.prefix_ids[0];
    if (options.hf_include_special_tokens) {
      prefix_ids_ = parts.prefix_ids;
      suffix_ids_ = parts.suffix_ids;
    }
  }

  std::unique_ptr<Encoder> make_encoder() const override {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<WordCache> cache = open_cache_.lock();
    if (!cache || cache.use_count() > WordCache::kMaxEncoders)
      open_cache_ = cache = std::make_shared<WordCache>();
    return chain_.make_encoder(*model_, std::move(cache));
  }

  std::size_t next_cut(std::string_view text, std::size_t from) const override {
    return chain_.next_cut(*model_, text, from);
  }

 private:
  std::optional<std::int32_t> find_token(std::string_view token) const override {
    const std::int32_t id = token.empty() ? kNoToken : find_in(added_, model_->vocabulary(), token);
    return id == kNoToken ? std::nullopt : std::optional(id);
  }

  bool decode_checked_token(std::int32_t id, bool at_start, std::string& text) const override {
    const std::size_t start = text.size();
    const bool is_added = !added_.token(id).empty();
    std::string_view token = is_added ? added_.token(id) : model_->vocabulary().token(id);
    if (const std::optional<std::string_view> prefix = model_->subword_prefix(); prefix && !at_start) {
      if (token.starts_with(*prefix)) {
        token.remove_prefix(prefix->size());
      } else {
        text += ' ';
      }
    }
    if (decode_rules_.bytes && !is_added) {
      byte_alphabet::decode(token, text);
    } else if (model_->has_byte_fallback() && fallback_byte(token) >= 0) {
      text += static_cast<char>(fallback_byte(token));
    } else {
      utf8::for_each(token, [&](char32_t, std::string_view c) {
        text += decode_rules_.marked_spaces && c == kSpaceMarker ? " " : c;
      });
    }
    if (text.size() == start) return at_start;
    if (at_start && decode_rules_.leading_marker && text[start] == ' ') text.erase(start, 1);
    return false;
  }

  Chain chain_;
  DecodeRules decode_rules_;
  std::unique_ptr<const Model> model_;
  Vocabulary added_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<WordCache> open_cache_;  // The one that the next encoder may join.
};

}  // namespace

std::unique_ptr<Tokenizer> make_tokenizer(BpeParts parts, const TokenizerOptions& options) {
  Chain chain = parts.chain.finish(parts.spec);
  return std::make_unique<SubwordTokenizer>(parts, std::move(chain),
                                            std::make_unique<BpeModel>(std::move(parts.spec)), options);
}

std::unique_ptr<Tokenizer> make_tokenizer(TokenizerParts parts, std::unique_ptr<const Model> model,
                                          const TokenizerOptions& options) {
  return std::make_unique<SubwordTokenizer>(parts, parts.chain.finish(), std::move(model), options);
}

}  // namespace dcp
