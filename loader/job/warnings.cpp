#include "job/warnings.h"

#include <format>
#include <ranges>

namespace dcp::index {

std::vector<std::string> warnings_for(const Job& job, const SetRequest& set, const SetSummary& summary) {
  std::vector<std::string> warnings;
  if (const std::vector<Ending> eods = summary.tokens.eods(job.options.tokenizer); eods.size() > 1) {
    warnings.push_back(std::format(
        "the datasets have different EODs: {}. Preprocess them with one --eod-token", describe(eods)));
  }
  const bool is_continued = set.history && !set.history->sources.empty();
  if (set.first_sample > 0 && !is_continued) warnings.emplace_back(kPhaseRepeatsSamples);
  if (is_continued && set.history->unknown_samples > 0) {
    warnings.push_back(std::format(
        "the state does not say what the phases before sample {} read, so those samples may come again",
        set.history->unknown_samples));
  }
  for (const auto& [prefix, documents] : std::views::zip(set.list.prefixes, summary.documents)) {
    const std::string losses = documents.describe(job.options.overflow);
    if (!losses.empty()) warnings.push_back(std::format("{} ({}): {}", prefix, set.name, losses));
  }
  if (const std::int64_t wanted = set.samples.value_or(0); summary.samples < wanted) {
    warnings.push_back(
        std::format("{} ends after {} of the {} samples asked for: datasets without weights are read once. "
                    "Give weights to repeat them",
                    set.name, summary.samples, wanted));
  }
  return warnings;
}

}  // namespace dcp::index
