// Decides which ids are special to a job, from its tokenizer and from what is known about its data.
#pragma once

#include <cstdint>
#include <optional>

#include "dcp/batch_reader.h"
#include "dcp/internal/segments.h"
#include "job/sources/token_facts.h"

namespace dcp::batch {

struct TokenRules {
  index::TokenFacts facts;  // What the rules rest on.
  MaskRule mask;
  std::optional<std::int32_t> reset_after;  // The id after which positions start again.
  bool marks_documents = false;  // Positions start again at each stored document, and cu_seqlens lists them.
};

// The pad id, or -1 if it is the tokenizer's own end of text.
std::int32_t distinct_pad_id(const BatchOptions& options, const index::TokenFacts& facts);

// Throws if the tokenizer is not the data's, or if an option needs an EOD that the data lacks.
TokenRules token_rules(const BatchOptions& options, const index::Job& job, const index::SetRequest& set,
                       const index::TokenFacts& recorded);

}  // namespace dcp::batch
