// Finds out how a dataset's documents end, for a dataset whose manifest does not say.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "cache/record.h"

namespace dcp::index {

// Without an EOD in the manifest, the id is the one that most documents end in, judged by up to 15 of them
// from all over the dataset. A document that ends in the same id twice is padded, and does not count for it.
Ending ending_of(const Source& source);

// Looks at each dataset once, however many sets have it. It runs on oneTBB, in the caller's arena.
class EndingFinder {
 public:
  // `sources` must outlive this.
  explicit EndingFinder(const Sources& sources) : sources_(sources) {}

  // The value of TokenFacts::endings. It comes from `old` while the datasets are as that record has them, so
  // that checking a cache opens no .bin file.
  std::vector<Ending> endings(const SetRequest& set, const std::optional<Record>& old = std::nullopt);

 private:
  bool is_current(const SetRequest& set, const Record& old) const;

  const Sources& sources_;
  std::map<const Source*, Ending> found_;
};

}  // namespace dcp::index
