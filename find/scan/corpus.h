// The datasets of a search, cut into parts that one thread scans at a time.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dcp/checked_reader.h"
#include "dcp/dataset_index.h"
#include "dcp/find.h"
#include "match/query_matcher.h"
#include "match/token_filter.h"
#include "text/token_table.h"

namespace dcp::finding {

// What the datasets that have the same tokenizer share. It never changes.
struct Codec {
  Codec(std::unique_ptr<Tokenizer> given, const FindOptions& options, std::vector<std::string>& warnings);

  const std::unique_ptr<const Tokenizer> tokenizer;
  const TokenTable table;
  const std::vector<std::string> texts;  // One for each query.
  const QueryMatcher matcher;
  std::optional<TokenFilter> filter;  // Without it, all tokens are decoded.
};

// An open dataset, whose whole index has been checked. It never changes.
struct ScannedDataset {
  ScannedDataset(const std::string& prefix, std::size_t given_number, const Codec& given_codec);

  // Where a document starts in the .bin file. For the number of documents, it is where the last one ends.
  std::int64_t first_token_of(std::int64_t document) const;

  const std::size_t number;
  const Codec& codec;
  const DatasetIndex index;
  CheckedReader bin;
};

// Consecutive whole documents.
struct CorpusPart {
  std::shared_ptr<const ScannedDataset> dataset;
  std::int64_t first_document = 0;
  std::int64_t end_document = 0;
};

// It belongs to one thread at a time, and must outlive its parts.
class Corpus {
 public:
  // Fails now if a dataset is missing or has no tokenizer. Each dataset is opened when its turn comes.
  Corpus(std::vector<std::string> prefixes, const FindOptions& options, std::vector<std::string>& warnings);

  const std::string& prefix(std::size_t dataset) const { return prefixes_[dataset]; }
  std::uint64_t total_bytes() const { return total_bytes_; }

  bool has_more_parts() const { return rest_.dataset != nullptr || opened_ < prefixes_.size(); }
  CorpusPart next_part();

 private:
  const std::vector<std::string> prefixes_;
  std::map<std::string, Codec> codecs_;  // By the hash of the tokenizer.
  std::vector<const Codec*> codec_of_dataset_;
  std::uint64_t total_bytes_ = 0;
  std::size_t opened_ = 0;
  CorpusPart rest_;  // What is left of the open dataset.
};

}  // namespace dcp::finding
