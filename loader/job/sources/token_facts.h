// What is known about the tokens of a set's datasets, from their manifests and from how their documents end.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "job/sources/source.h"

namespace dcp::index {

// How the documents of some datasets end. The member names are keys of the stored record.
struct Ending {
  enum class Evidence { kManifestWithEod = 0, kManifestWithoutEod = 1, kNoManifest = 2 };

  std::int32_t id =
      -1;  // The manifest's EOD, or else the id that most documents end in. -1 if there is none.
  Evidence evidence = Evidence::kNoManifest;
  std::string witness;  // The first such dataset.

  // Whatever the witnesses.
  bool is_among(std::span<const Ending> endings) const;
  bool operator==(const Ending&) const = default;
};

// "the documents of a end with 1, and those of b with 2".
std::string describe(std::span<const Ending> endings);

// The member names are keys of the stored record.
struct TokenFacts {
  std::string witness;         // The first dataset whose manifest names a tokenizer. Empty if there is none.
  std::string tokenizer_name;  // "TYPE [FILE] (N ids, hash H)". The type and N are read back from it.
  std::string tokenizer_hash;
  std::int32_t eos_id = -1;  // -1 where there is none.
  std::int32_t pad_id = -1;
  std::vector<std::int32_t> written_eod_ids;
  std::string without_eod;  // The first dataset that was made without --append-eod.
  // One for each id and kind of evidence. Empty only in a record of an older release.
  std::vector<Ending> endings;

  // Whether `given` is a NullTokenizer for data that another kind of tokenizer made. Many Megatron jobs train
  // so, since they need only ids.
  bool is_stand_in(const TokenizerInfo& given) const;
  // Throws unless the job's tokenizer made the data, or is a stand-in with enough ids for it.
  void check_against(const std::optional<TokenizerInfo>& given) const;
  // The pad id of the job's tokenizer, or else of the manifests'. -1 if there is none.
  std::int32_t pad_id_for(const std::optional<TokenizerInfo>& given) const;
  // The different EODs of the datasets. Where no manifest names one, it is the id that the documents end in,
  // if that is the tokenizer's pad, EOS or EOD, or if other datasets of the set have an EOD.
  std::vector<Ending> eods(const std::optional<TokenizerInfo>& given) const;
  // Whether adding `source` would change nothing. Throws if it was made with another tokenizer.
  bool covers(const Source& source) const;
  bool operator==(const TokenFacts&) const = default;
};

// All but the endings, which an EndingFinder gives. Throws if the datasets were made with different
// tokenizers.
TokenFacts agreed_facts(const Sources& sources, std::span<const SetRequest> sets);

}  // namespace dcp::index
