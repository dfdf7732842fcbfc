#include "job/sources/token_facts.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/joined.h"
#include "dcp/internal/tokenizer_hash.h"
#include "job/sources/document_ending.h"

namespace dcp::index {
namespace {

std::string name_of(const TokenizerInfo& tokenizer) {
  const TokenizerOptions& options = tokenizer.options;
  const std::string& file = options.model.empty() ? options.vocab_file : options.model;
  return std::format("{}{}{} ({} ids, hash {})", options.type, file.empty() ? "" : " ", file,
                     tokenizer.vocab_size, short_hash(tokenizer.hash));
}

std::int64_t vocab_size_in(const std::string& name) {
  return std::strtoll(name.c_str() + (name.rfind('(') + 1), nullptr, 10);
}

void add(TokenFacts& facts, const Source& source, const TokenizerInfo& tokenizer) {
  if (facts.witness.empty()) {
    facts.witness = source.prefix;
    facts.tokenizer_name = name_of(tokenizer);
    facts.tokenizer_hash = tokenizer.hash;
    facts.eos_id = tokenizer.eos_id.value_or(-1);
    facts.pad_id = tokenizer.pad_id.value_or(-1);
  } else if (tokenizer.hash != facts.tokenizer_hash) {
    throw Error(std::format("{} was made with {}, but {} with {}. Preprocess them with one tokenizer",
                            facts.witness, facts.tokenizer_name, source.prefix, name_of(tokenizer)));
  }
  if (!source.eod_written || !tokenizer.eod_id) {
    if (facts.without_eod.empty()) facts.without_eod = source.prefix;
  } else if (!std::ranges::contains(facts.written_eod_ids, *tokenizer.eod_id)) {
    facts.written_eod_ids.push_back(*tokenizer.eod_id);
  }
}

}  // namespace

bool Ending::is_among(std::span<const Ending> endings) const {
  return std::ranges::any_of(
      endings, [&](const Ending& other) { return other.id == id && other.evidence == evidence; });
}

std::string describe(std::span<const Ending> endings) {
  std::string text = std::format("the documents of {} end with {}", endings[0].witness, endings[0].id);
  if (endings.size() > 1) text += std::format(", and those of {} with {}", endings[1].witness, endings[1].id);
  return text;
}

bool TokenFacts::is_stand_in(const TokenizerInfo& given) const {
  return given.options.type == "NullTokenizer" && !witness.empty() &&
         !tokenizer_name.starts_with("NullTokenizer");
}

void TokenFacts::check_against(const std::optional<TokenizerInfo>& given) const {
  if (!given || witness.empty()) return;
  if (is_stand_in(*given)) {
    if (given->vocab_size < vocab_size_in(tokenizer_name)) {
      throw Error(std::format("{} was made with {}, which has more ids than --vocab-size {}. Raise it",
                              witness, tokenizer_name, given->vocab_size));
    }
  } else if (!can_read(given->hash, tokenizer_hash)) {
    throw Error(
        std::format("{} was made with {}, but the tokenizer flags name {}. Correct them or leave them out",
                    witness, tokenizer_name, name_of(*given)));
  }
  const bool eod_chosen = !given->options.eod_token.empty() || given->options.null_eod_id;
  const std::int32_t eod = given->eod_id.value_or(-1);
  if (eod_chosen && !written_eod_ids.empty() && !std::ranges::contains(written_eod_ids, eod)) {
    throw Error(std::format("the tokenizer flags make {} the EOD, but the documents of {} end with {}", eod,
                            witness, joined(written_eod_ids, " or ")));
  }
}

std::int32_t TokenFacts::pad_id_for(const std::optional<TokenizerInfo>& given) const {
  return given ? given->pad_id.value_or(-1) : pad_id;
}

std::vector<Ending> TokenFacts::eods(const std::optional<TokenizerInfo>& given) const {
  using enum Ending::Evidence;
  const auto is_special = [&](const Ending& ending) {
    if (ending.id < 0) return false;
    if (ending.evidence == kManifestWithEod || ending.id == pad_id_for(given)) return true;
    return ending.evidence == kNoManifest && given &&
           (ending.id == given->eos_id || ending.id == given->eod_id);
  };
  std::vector<Ending> found;
  if (std::ranges::none_of(endings, is_special)) return found;
  for (const Ending& ending : endings) {
    const bool is_eod = is_special(ending) || (ending.evidence == kNoManifest && ending.id >= 0);
    if (is_eod && !std::ranges::contains(found, ending.id, &Ending::id)) found.push_back(ending);
  }
  return found;
}

bool TokenFacts::covers(const Source& source) const {
  if (!source.tokenizer && source.prefix == witness) return false;
  TokenFacts with = *this;
  if (source.prefix == witness) with.witness.clear();  // It gave the ids, so it must give them again.
  if (source.tokenizer) add(with, source, *source.tokenizer);
  return with == *this && (endings.empty() || ending_of(source).is_among(endings));
}

TokenFacts agreed_facts(const Sources& sources, std::span<const SetRequest> sets) {
  TokenFacts facts;
  for (const SetRequest& set : sets) {
    for (const std::string& prefix : set.list.prefixes) {
      const Source& source = sources.at(prefix);
      if (source.tokenizer) add(facts, source, *source.tokenizer);
    }
  }
  return facts;
}

}  // namespace dcp::index
