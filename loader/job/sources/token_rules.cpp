#include "job/sources/token_rules.h"

#include <algorithm>
#include <format>

#include "cache/resources.h"
#include "dcp/error.h"
#include "job/sources/document_ending.h"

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

// The pad id, unless it is the tokenizer's own end of text.
std::int32_t distinct_pad_id(const BatchOptions& options, const index::TokenFacts& facts) {
  const std::optional<TokenizerInfo>& given = options.data.tokenizer;
  const std::int32_t pad = facts.pad_id_for(given);
  return (given ? pad == given->eos_id || pad == given->eod_id : pad == facts.eos_id) ? -1 : pad;
}

std::int32_t pad_id(const BatchOptions& options, const index::TokenFacts& facts) {
  if (options.allow_ambiguous_pad_tokens) return facts.pad_id_for(options.data.tokenizer);
  const std::int32_t pad = distinct_pad_id(options, facts);
  return std::ranges::contains(facts.endings, pad, &Ending::id) ? -1 : pad;
}

// An older release's record does not say how the documents end, and may be of chat data. Rank 0 then looks at
// the datasets, and so does any other rank whose batches depend on the answer.
index::TokenFacts complete_facts(const BatchOptions& options, const index::Job& job,
                                 const index::SetRequest& set, const index::TokenFacts& recorded) {
  const bool matters = options.rank == 0 || options.reset_position_ids || options.eod_mask_loss ||
                       distinct_pad_id(options, recorded) >= 0;
  if (!recorded.endings.empty() || !matters) return recorded;
  index::TokenFacts facts = recorded;
  index::run_on_threads(job.options.builder_threads, [&] {
    const index::Sources sources = index::examine_sources(job, std::span(&set, 1));
    facts.endings = index::EndingFinder(sources).endings(set);
  });
  return facts;
}

}  // namespace

TokenRules token_rules(const BatchOptions& options, const index::Job& job, const index::SetRequest& set,
                       const index::TokenFacts& recorded) {
  TokenRules rules;
  const index::TokenFacts& facts = rules.facts = complete_facts(options, job, set, recorded);
  facts.check_against(options.data.tokenizer);
  if (options.data.has_document_samples()) {
    if (options.reset_position_ids || options.eod_mask_loss || options.dataloader_inter_document_masking) {
      throw UsageError(
          "with --sft or --use-varlen-dataset no sample crosses documents, so leave out "
          "--reset-position-ids, --eod-mask-loss and --dataloader-inter-document-masking");
    }
    return rules;  // Their padding is known by its place, so no id stands for it.
  }
  rules.marks_documents = options.dataloader_inter_document_masking;
  rules.mask.pad_id = pad_id(options, facts);
  if (options.eod_mask_loss) rules.mask.masked_eod_id = required_eod(options, facts);
  if (options.reset_position_ids && !rules.marks_documents) rules.reset_after = required_eod(options, facts);
  return rules;
}

}  // namespace dcp::batch
