// What the manifests of a set's datasets say about their tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/index/source.h"

namespace dcp::index {

// The member names are keys of the stored record.
struct TokenFacts {
  std::string witness;         // The first dataset whose manifest names a tokenizer. Empty if there is none.
  std::string tokenizer_name;  // "TYPE [FILE] (N ids, hash H)". The type and N are read back from it.
  std::string tokenizer_hash;
  std::int32_t eos_id = -1;  // -1 where there is none.
  std::int32_t pad_id = -1;
  std::vector<std::int32_t> written_eod_ids;
  std::string without_eod;  // The first dataset known to have no EOD.

  // Whether `given` is a NullTokenizer for data that another kind of tokenizer made. Many Megatron jobs train
  // so, since they need only ids.
  bool is_stand_in(const TokenizerInfo& given) const;
  // Throws unless the job's tokenizer made the data, or is a stand-in with enough ids for it.
  void check_against(const std::optional<TokenizerInfo>& given) const;
  // Whether adding `source` would change nothing. Throws if it was made with another tokenizer.
  bool covers(const Source& source) const;
  bool operator==(const TokenFacts&) const = default;
};

// Throws if the datasets were made with different tokenizers.
TokenFacts agreed_facts(const Sources& sources, std::span<const SetRequest> sets);

}  // namespace dcp::index
