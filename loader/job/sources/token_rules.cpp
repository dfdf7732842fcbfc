#include "job/sources/token_rules.h"

#include "cache/resources.h"
#include "job/sources/document_ending.h"
#include "samples/sample_kind.h"

namespace dcp::batch {
namespace {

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

std::int32_t distinct_pad_id(const BatchOptions& options, const index::TokenFacts& facts) {
  const std::optional<TokenizerInfo>& given = options.data.tokenizer;
  const std::int32_t pad = facts.pad_id_for(given);
  return (given ? pad == given->eos_id || pad == given->eod_id : pad == facts.eos_id) ? -1 : pad;
}

TokenRules token_rules(const BatchOptions& options, const index::Job& job, const index::SetRequest& set,
                       const index::TokenFacts& recorded) {
  TokenRules rules;
  rules.facts = complete_facts(options, job, set, recorded);
  rules.facts.check_against(options.data.tokenizer);
  job.kind().choose_special_ids(options, rules);
  return rules;
}

}  // namespace dcp::batch
