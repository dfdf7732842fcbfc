// Reads only the ids of a tokenizer.json, whatever its model. A loader needs no more, so it can serve data
// from a tokenizer that dcp cannot encode with.
#pragma once

#include <optional>
#include <string>

#include "dcp/tokenizer_info.h"

namespace dcp {

// Throws UsageError if the settings leave EOS or pad to a Python class whose defaults dcp does not know,
// since a job would then mask other tokens than Megatron does.
void check_special_tokens_are_known(const std::string& json_path);

// Fills in all but `directory`, with the ids that Megatron gets from AutoTokenizer. The EOD is empty if
// `options.eod_token` is not in the vocabulary. Nothing if the file is no whole tokenizer.json.
std::optional<TokenizerInfo> read_huggingface_ids(const std::string& json_path,
                                                  const TokenizerOptions& options);

}  // namespace dcp
