#include "find/hit_text.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "common/units.h"
#include "dcp/internal/joined.h"
#include "dcp/internal/printable.h"

namespace dcp::tools {
namespace {

std::string on_one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return printable(line);
}

// For example "rank 3", or "ranks 0-3,8-11".
std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> ranges;
  for (const auto run : ranks | std::views::chunk_by([](int a, int b) { return a + 1 == b; }))
    ranges.push_back(run.size() == 1 ? std::to_string(run.front())
                                     : std::format("{}-{}", run.front(), run.back()));
  return std::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", joined(ranges, ","));
}

std::string steps_text(const Hit& hit, Split listed) {
  constexpr std::size_t kMaxShown = 4;
  if (hit.batches.empty())
    return hit.split && hit.split != listed ? std::format("in the {} split", name_of(*hit.split))
                                            : "in no step";
  std::vector<std::string> steps;
  for (const StepRanks& batch : hit.batches | std::views::take(kMaxShown))
    steps.push_back(std::format("step {} ({})", batch.step, ranks_text(batch.ranks)));
  if (hit.batches.size() > kMaxShown)
    steps.push_back(format_count(hit.batches.size() - kMaxShown) + " more steps");
  return joined(steps, ", ");
}

}  // namespace

std::string hit_line(const Hit& hit, const FindOptions& options) {
  std::string line = options.queries.size() > 1 ? std::format("query {}  ", hit.query) : "";
  line += std::format("{}  document {}  ", hit.dataset, hit.document);
  if (hit.origin) line += std::format("{}:{}  ", hit.origin->file, hit.origin->line);
  if (options.job) line += steps_text(hit, options.job->split) + "  ";
  const std::string_view context = hit.context;
  return on_one_line(std::format("{}{}\u00AB{}\u00BB{}", line, context.substr(0, hit.match_offset),
                                 hit.match(), context.substr(hit.match_offset + hit.match_size)));
}

std::string count_table(std::span<const std::size_t> queries, std::span<const QueryCount> counts,
                        const FindOptions& options) {
  constexpr auto kRow = "{:>7} {:>7} {:>13} {:>13}  {:.60}\n";
  std::string table = std::format(kRow, "query", "line", "hits", "documents", "text");
  for (const std::size_t number : queries) {
    const Query& query = options.queries[number];
    table += std::format(kRow, number, query.file.empty() ? "" : std::to_string(query.line),
                         format_count(counts[number].hits), format_count(counts[number].documents),
                         on_one_line(query.text));
  }
  return table;
}

}  // namespace dcp::tools
