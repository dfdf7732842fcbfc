#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <format>
#include <ranges>

#include "common/command.h"
#include "common/units.h"
#include "corpus/progress_bar.h"
#include "dcp/config/resolve.h"
#include "dcp/config/summary.h"
#include "dcp/error.h"
#include "find/hit_text.h"

namespace dcp::tools {
namespace {

// Results are flushed at once, so that those found before a Ctrl-C are kept.
void print_results(const std::string& lines) {
  if (std::fwrite(lines.data(), 1, lines.size(), stdout) != lines.size() || std::fflush(stdout) != 0)
    throw Error("cannot write standard output");
}

void print_hits(Search& search, bool json) {
  ProgressBar bar;
  while (!search.is_done()) {
    std::string lines;
    for (const Hit& hit : search.advance())
      (lines += json ? config::hit_json(hit, search.options()) : hit_line(hit, search.options())) += '\n';
    if (!lines.empty() && ::isatty(STDOUT_FILENO) == 1) bar.erase();
    print_results(lines);
    bar.update(search.done_bytes(), search.total_bytes());
  }
}

void print_query_counts(const std::vector<QueryCount>& counts, const FindOptions& options, bool json) {
  const auto all = std::views::iota(std::size_t{0}, counts.size()) | std::ranges::to<std::vector>();
  if (!json) return print_results(count_table(all, counts, options));
  std::string lines;
  for (const std::size_t query : all) lines += config::count_json(query, counts[query], options) + '\n';
  print_results(lines);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return std::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string search_summary(const std::vector<QueryCount>& counts, const FindOptions& options) {
  constexpr std::size_t kMaxListed = 20;
  if (counts.size() == 1)
    return std::format("{} in {}.\n", counted(counts[0].hits, "hit"),
                       counted(counts[0].documents, "document"));
  std::vector<std::size_t> found;
  std::uint64_t hits = 0;
  for (std::size_t query = 0; query < counts.size(); ++query) {
    if (counts[query].hits > 0) found.push_back(query);
    hits += counts[query].hits;
  }
  const std::string total = std::format("{} for {} of {} queries.", counted(hits, "hit"),
                                        format_count(found.size()), format_count(counts.size()));
  if (found.empty() || options.count_only) return total + "\n";
  if (found.size() <= kMaxListed) return count_table(found, counts, options) + total + "\n";
  std::ranges::stable_sort(found, std::greater(), [&](std::size_t query) { return counts[query].hits; });
  return count_table(std::span(found).first(kMaxListed), counts, options) + total +
         " Those with the most hits are above, and --count lists all.\n";
}

}  // namespace

void find_main(const config::Settings& settings) {
  std::vector<std::string> warnings;
  Search search(config::resolve_find(settings, warnings));
  warnings.append_range(search.warnings());
  for (const std::string& warning : warnings) warn(settings, warning);
  // The hits of --queries are JSON in a file or a pipe, because --mask-documents reads them.
  print_hits(search, settings.json || (!settings.find.queries_path.empty() && ::isatty(STDOUT_FILENO) != 1));
  const std::vector<QueryCount> counts = search.counts();
  if (search.options().count_only) print_query_counts(counts, search.options(), settings.json);
  std::fputs(search_summary(counts, search.options()).c_str(), stderr);
}

}  // namespace dcp::tools
