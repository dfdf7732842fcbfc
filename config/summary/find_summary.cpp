// The JSON of a search's hits and counts.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "dcp/config/summary.h"
#include "dcp/find.h"

namespace dcp::config {
namespace {

nlohmann::ordered_json describe_query(std::size_t number, const FindOptions& options) {
  nlohmann::ordered_json json;
  json["query"] = number;
  if (const Query& query = options.queries[number]; !query.file.empty()) {
    json["query_file"] = query.file;
    json["query_line"] = query.line;
  }
  return json;
}

void add_steps(const Hit& hit, nlohmann::ordered_json& json) {
  std::vector<std::int64_t> steps;
  std::vector<int> ranks;
  auto batches = nlohmann::ordered_json::array();
  for (const StepRanks& batch : hit.batches) {
    steps.push_back(batch.step);
    ranks.append_range(batch.ranks);
    batches.push_back({{"step", batch.step}, {"ranks", batch.ranks}});
  }
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  json["split"] = hit.split ? nlohmann::ordered_json(name_of(*hit.split)) : nullptr;
  json["steps"] = steps;
  json["ranks"] = ranks;
  json["batches"] = std::move(batches);
}

}  // namespace

std::string hit_json(const Hit& hit, const FindOptions& options) {
  nlohmann::ordered_json json = describe_query(hit.query, options);
  json["dataset"] = hit.dataset;
  json["document"] = hit.document;
  json["file"] = hit.origin ? nlohmann::ordered_json(hit.origin->file) : nullptr;
  json["line"] = hit.origin ? nlohmann::ordered_json(hit.origin->line) : nullptr;
  if (options.job) add_steps(hit, json);
  json["first_token"] = hit.first_token;
  json["tokens"] = hit.tokens;
  json["match"] = hit.match();
  json["context"] = hit.context;
  return to_text(json);
}

std::string count_json(std::size_t query, const QueryCount& count, const FindOptions& options) {
  nlohmann::ordered_json json = describe_query(query, options);
  json["hits"] = count.hits;
  json["documents"] = count.documents;
  json["text"] = options.queries[query].text;
  return to_text(json);
}

}  // namespace dcp::config
