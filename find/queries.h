// Checks queries, and compares them with what a tokenizer makes of them.
#pragma once

#include <string>
#include <vector>

#include "dcp/find.h"
#include "dcp/tokenizer.h"

namespace dcp::finding {

// Throws UsageError for queries that are past the limits, or if none has any text.
void check_queries(const FindOptions& options, std::vector<std::string>& warnings);

// Returns the texts to look for in what this tokenizer decodes. A tokenizer that changes text, as one that
// lowers the case does, hides a query that is not written in its way. Unless the queries are normalized, that
// gives a warning.
std::vector<std::string> texts_to_find(const FindOptions& options, const Tokenizer& tokenizer,
                                       std::vector<std::string>& warnings);

}  // namespace dcp::finding
