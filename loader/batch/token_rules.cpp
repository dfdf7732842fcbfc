#include "loader/batch/token_rules.h"

#include <algorithm>
#include <format>

#include "dcp/error.h"
#include "format/src/joined.h"

namespace dcp::batch {
namespace {

std::int32_t required_eod(const BatchOptions& options, const index::TokenFacts& facts) {
  const char* flag = options.reset_position_ids ? "--reset-position-ids" : "--eod-mask-loss";
  if (!facts.without_eod.empty()) {
    throw Error(std::format("{} needs an EOD after each document, but {} was made without --append-eod", flag,
                            facts.without_eod));
  }
  if (facts.written_eod_ids.size() > 1) {
    throw Error(std::format("{} needs one EOD id, but the datasets' documents end with {}", flag,
                            joined(facts.written_eod_ids, " and ")));
  }
  const std::optional<TokenizerInfo>& given = options.data.tokenizer;
  if (!facts.written_eod_ids.empty()) {
    const std::int32_t written = facts.written_eod_ids.front();
    if (given && facts.is_stand_in(*given) && given->eod_id != written) {
      throw Error(
          std::format("{} needs the EOD, and the NullTokenizer's is not the one that ends the documents of "
                      "{}. Give --null-tokenizer-eod-id {}",
                      flag, facts.witness, written));
    }
    return written;
  }
  if (given && given->eod_id) return *given->eod_id;
  throw UsageError(
      std::format("{} needs the EOD id, and no manifest gives it. Give the tokenizer flags", flag));
}

std::int32_t pad_id(const BatchOptions& options, const index::TokenFacts& facts) {
  const std::optional<TokenizerInfo>& given = options.data.tokenizer;
  const std::int32_t pad = given ? given->pad_id.value_or(-1) : facts.pad_id;
  const bool ambiguous = (given ? pad == given->eos_id || pad == given->eod_id : pad == facts.eos_id) ||
                         std::ranges::contains(facts.written_eod_ids, pad);
  return ambiguous && !options.allow_ambiguous_pad_tokens ? -1 : pad;
}

}  // namespace

TokenRules token_rules(const BatchOptions& options, const index::TokenFacts& facts) {
  facts.check_against(options.data.tokenizer);
  TokenRules rules;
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
