// Finds queries in a text, either whole or by runs of consecutive words.
//
// Each run of a query is a pattern, and a whole query is a single run. Where consecutive runs of a query
// match in a row, they give one hit that covers them all. So a copy of a long query is one hit in either
// case.
//
// Thread safety: a QueryMatcher never changes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "match/pattern_set.h"

namespace dcp::finding {

class QueryMatcher {
 public:
  // With `words` of 0, queries are matched whole. An empty query has no hits.
  QueryMatcher(std::span<const std::string> queries, int words);

  // A hit, and the text that decides it, lie within this many bytes of its match.
  std::size_t longest_query() const { return longest_query_; }

  void find(const TextRange& range, std::vector<Match>& matches) const { patterns_.find(range, matches); }

  // Calls visit(query, size) for each hit that a pattern starts. The pattern has matched at `offset`, and may
  // have run past the end of the document.
  template <typename Visit>
  void for_each_hit(std::uint32_t pattern, std::string_view document, std::size_t offset,
                    const Visit& visit) const {
    if (runs_[pattern].size() > document.size() - offset) return;
    for (std::uint32_t run = pattern; run != PatternSet::kNone; run = patterns_.next_equal(run)) {
      if (!continues_hit(run, document.substr(0, offset)))
        visit(query_of_run_[run], size_of_hit(run, document.substr(offset)));
    }
  }

 private:
  std::span<const std::string_view> cut_into_runs(std::span<const std::string> queries, int words);

  bool continues_hit(std::uint32_t run, std::string_view before) const {
    return run > 0 && query_of_run_[run - 1] == query_of_run_[run] &&
           before.ends_with(std::string_view(runs_[run - 1].data(), runs_[run].data()));
  }

  std::size_t size_of_hit(std::uint32_t run, std::string_view text) const {
    const char* const start = runs_[run].data();
    std::size_t size = runs_[run].size();
    for (++run; run < runs_.size() && query_of_run_[run] == query_of_run_[run - 1]; ++run) {
      const std::string_view added(start + size, runs_[run].data() + runs_[run].size());
      if (!text.substr(size).starts_with(added)) break;
      size += added.size();
    }
    return size;
  }

  std::string texts_;                   // All the queries, followed by padding.
  std::vector<std::string_view> runs_;  // In the order of `texts_`.
  std::vector<std::uint32_t> query_of_run_;
  std::size_t longest_query_ = 0;
  const PatternSet patterns_;
};

}  // namespace dcp::finding
