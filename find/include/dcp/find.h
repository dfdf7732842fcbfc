// A Search finds texts in tokenized datasets, and the training steps that read them (see
// docs/guides/finding-text.md). Its hits are those of decoding each document and searching the text.
//
// Thread safety: one thread at a time may use a Search. It runs other threads only during a call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/loader.h"
#include "dcp/origins.h"

namespace dcp {

inline constexpr std::size_t kMaxQueryBytes = 1 << 20;

struct Query {
  std::string text = {};
  // Where read_queries() found the text. Lines count from 1.
  std::string file = {};
  std::uint64_t line = 0;
};

// Reads the texts under `json_keys` from any input that dcp-preprocess takes. A file named *.txt has one text
// on each line instead. If files in a folder are left out, `notes` says so.
std::vector<Query> read_queries(const std::string& path, const std::vector<std::string>& json_keys,
                                std::vector<std::string>& notes);

struct FindOptions {
  std::vector<Query> queries;
  // Unless it is 0, any run of this many consecutive words of a query is enough for a hit.
  int words = 0;
  // Searches for each query as the tokenizer would store it, for example in lower case.
  bool normalize = false;

  // Give either the datasets, or a job. With a job, all its datasets are searched, and hits have steps.
  std::vector<std::string> datasets;
  std::optional<LoaderOptions> job;
  TokenizerOptions tokenizer;  // The default is the tokenizer in each dataset's manifest.

  bool count_only = false;  // Counts the hits, and returns none.
  int context_bytes = 40;   // On each side of a hit.
  int threads = 0;          // 0 uses all the cores that this process may run on.
};

struct StepRanks {
  std::int64_t step = 0;
  std::vector<int> ranks = {};  // Global ranks, in order.

  bool operator==(const StepRanks&) const = default;
};

struct Hit {
  std::size_t query = 0;  // An index into FindOptions::queries.
  std::string dataset = {};
  std::int64_t document = 0;
  std::optional<DocumentOrigin> origin = {};  // Nothing if the dataset does not record it.

  // The tokens that spell the matched text, counted from the start of the document. The first and the last
  // token may also spell other text.
  std::int64_t first_token = 0;
  std::int64_t tokens = 0;

  // The matched text, with some of the document on both sides.
  std::string context = {};
  std::size_t match_offset = 0;
  std::size_t match_size = 0;
  std::string_view match() const { return std::string_view(context).substr(match_offset, match_size); }

  // These members are set only with a job. A batch counts if it has any of the tokens as an input or a label.
  std::optional<Split> split = {};
  std::vector<StepRanks> batches = {};
};

struct QueryCount {
  std::uint64_t hits = 0;
  std::uint64_t documents = 0;

  bool operator==(const QueryCount&) const = default;
};

class Search {
 public:
  // Checks the datasets and loads their tokenizers. With a job, it builds the index cache if that is missing.
  explicit Search(FindOptions options);
  Search(Search&&) noexcept;
  Search& operator=(Search&&) noexcept;
  ~Search();

  bool is_done() const;
  // Works for about a tenth of a second, and returns the next hits, which may be none. Hits come in the order
  // of the datasets and of their text, whatever the number of threads. Memory use does not depend on how many
  // hits there are in all. After an error, every further call throws the same error.
  std::vector<Hit> advance();

  // The progress, in bytes of .bin files.
  std::uint64_t done_bytes() const;
  std::uint64_t total_bytes() const;
  // Returns what has been found so far for each query.
  std::vector<QueryCount> counts() const;

  const FindOptions& options() const;
  // Returns the reasons why the search may miss what the user has in mind, such as a query that the tokenizer
  // would have changed.
  const std::vector<std::string>& warnings() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
