// Decides which ids are padding and which end a document, for the flags that act on GPT samples.
#pragma once

#include "job/sources/token_rules.h"

namespace dcp::batch {

// Fills in `rules` from its facts. Throws if an option needs an EOD that the data lacks.
void choose_gpt_special_ids(const BatchOptions& options, TokenRules& rules);

}  // namespace dcp::batch
