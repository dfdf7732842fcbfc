#include "samples/gpt/special_ids.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"

namespace dcp::batch {
namespace {

using index::Ending;

std::int32_t required_eod(const BatchOptions& options, const index::TokenFacts& facts) {
  const char* flag = options.reset_position_ids ? "--reset-position-ids" : "--eod-mask-loss";
  const std::optional<TokenizerInfo>& given = options.data.tokenizer;
  for (const Ending& ending : facts.endings) {
    if (ending.evidence != Ending::Evidence::kManifestWithoutEod) continue;
    if (ending.id >= 0 && ending.id == facts.pad_id_for(given)) continue;
    throw Error(std::format("{} needs an EOD after each document, but {} was made without --append-eod", flag,
                            ending.witness));
  }
  const std::vector<Ending> eods = facts.eods(given);
  if (eods.size() > 1) {
    throw Error(std::format("{} needs one EOD id, but {}. Preprocess them with one --eod-token", flag,
                            describe(eods)));
  }
  if (eods.empty()) {
    if (given && given->eod_id) return *given->eod_id;
    throw UsageError(
        std::format("{} needs the EOD id, and no manifest gives it. Give the tokenizer flags", flag));
  }
  const Ending& eod = eods.front();
  if (!given || given->eod_id == eod.id) return eod.id;
  if (facts.is_stand_in(*given)) {
    throw Error(
        std::format("{} needs the EOD, and the NullTokenizer's is not the one that ends the documents of "
                    "{}. Give --null-tokenizer-eod-id {}",
                    flag, eod.witness, eod.id));
  }
  if (!given->options.eod_token.empty() || given->options.null_eod_id) {
    throw Error(std::format("the tokenizer flags make {} the EOD, but {}. Correct them",
                            given->eod_id.value_or(-1), describe(eods)));
  }
  return eod.id;
}

std::int32_t pad_id(const BatchOptions& options, const index::TokenFacts& facts) {
  if (options.allow_ambiguous_pad_tokens) return facts.pad_id_for(options.data.tokenizer);
  const std::int32_t pad = distinct_pad_id(options, facts);
  return std::ranges::contains(facts.endings, pad, &Ending::id) ? -1 : pad;
}

}  // namespace

void choose_gpt_special_ids(const BatchOptions& options, TokenRules& rules) {
  const index::TokenFacts& facts = rules.facts;
  rules.marks_documents = options.dataloader_inter_document_masking;
  rules.mask.pad_id = pad_id(options, facts);
  if (options.eod_mask_loss) rules.mask.masked_eod_id = required_eod(options, facts);
  if (options.reset_position_ids && !rules.marks_documents) rules.reset_after = required_eod(options, facts);
}

}  // namespace dcp::batch
