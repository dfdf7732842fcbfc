#include <cstdio>
#include <format>

#include "common/command.h"
#include "common/json_text.h"
#include "common/units.h"
#include "dcp/config/resolve.h"
#include "dcp/error.h"
#include "dcp/index_cache.h"
#include "dcp/internal/printable.h"

namespace dcp::tools {
namespace {

constexpr std::size_t kMaxProblemsShown = 10;

std::string table_of(const SampleSetReport& set) {
  constexpr auto kRow = "{:>20} {:>20} {:>8} {:>9}  {}\n";
  std::string text = std::format("{}: {} samples", set.name, format_count(set.samples));
  if (set.samples_requested)
    text += std::format(", for the {} asked for", format_count(*set.samples_requested));
  text += "\n" + std::format(kRow, "tokens available", "tokens drawn", "share", "epochs", "source");
  for (const SourceReport& source : set.sources) {
    const bool named_corpus = !source.corpus.empty() && !source.corpus.starts_with(source.prefix);
    text += std::format(
        kRow, format_count(source.tokens_available), format_count(source.tokens_drawn),
        std::format("{:.3g}%", 100 * source.share),
        source.epochs() < 1 ? std::format("{:.2g}", source.epochs()) : std::format("{:.2f}", source.epochs()),
        printable(named_corpus ? std::format("{} ({})", source.prefix, source.corpus) : source.prefix));
  }
  return text + "\n";
}

std::string table_of(const RunProgress& progress) {
  constexpr auto kRow = "{:>20} {:>12} {:>20} {:>16}  {}\n";
  const auto count_or = [](std::optional<std::int64_t> count, std::string_view otherwise) {
    return count ? format_count(*count) : std::string(otherwise);
  };
  const std::string change = progress.changed_at_step == progress.step ? "the run changes here"
                             : progress.changed_at_step ? std::format("unchanged since step {}",
                                                                      format_count(*progress.changed_at_step))
                                                        : "unchanged";
  std::string text = std::format("at step {} (sample {}): {}\n", format_count(progress.step),
                                 format_count(progress.consumed_samples), change);
  text += std::format(kRow, "tokens seen", "epochs done", "left in this epoch", "repeats at step", "source");
  for (const SourceProgress& source : progress.sources) {
    text += std::format(kRow, format_count(source.tokens_seen), count_or(source.epochs_done, "?"),
                        count_or(source.tokens_left, "?"),
                        count_or(source.repeats_at_step, source.mixes_epochs ? "any step" : "never"),
                        printable(source.prefix));
  }
  if (progress.dropped_sources > 0)
    text += std::format("sources that were read earlier and are not in this job: {}\n",
                        format_count(progress.dropped_sources));
  return text + "\n";
}

std::string verdict_of(const CacheReport& report) {
  std::string text = report.problems.empty() ? "ready" : "not ready";
  for (std::size_t i = 0; i < std::min(report.problems.size(), kMaxProblemsShown); ++i) {
    text += "\n  " + printable(report.problems[i]);
  }
  if (report.problems.size() > kMaxProblemsShown) {
    text += std::format("\n  and {} more", format_count(report.problems.size() - kMaxProblemsShown));
  }
  return text;
}

std::string report_table(const CacheReport& report, CacheAction action) {
  std::string text;
  if (report.progress) text += table_of(*report.progress);
  for (const SampleSetReport& set : report.sets) text += table_of(set);
  text += std::format("cache: {}, ", format_bytes(static_cast<double>(report.cache_bytes)));
  if (action == CacheAction::kDryRun) return text + "not written\n";
  if (action == CacheAction::kCheck) return text + verdict_of(report) + "\n";
  text += std::format("{} entries built, {} reused", format_count(report.built), format_count(report.reused));
  if (report.adopted > 0)
    text += std::format(", {} found equal to a fresh build", format_count(report.adopted));
  if (report.linked > 0)
    text += std::format(", {} given another release's names", format_count(report.linked));
  return text + "\n";
}

std::string report_json(const CacheReport& report, CacheAction action) {
  Json json = {{"sets", Json::array()}, {"cache_bytes", report.cache_bytes}, {"warnings", report.warnings}};
  for (const SampleSetReport& set : report.sets) {
    Json sources = Json::array();
    for (const SourceReport& source : set.sources) {
      sources.push_back({{"prefix", source.prefix},
                         {"tokens_available", source.tokens_available},
                         {"tokens_drawn", source.tokens_drawn},
                         {"share", source.share},
                         {"epochs", source.epochs()}});
      if (const DocumentCounts& counts = source.documents; counts != DocumentCounts()) {
        sources.back().update({{"overflowing", counts.overflowing},
                               {"tokens_cut", counts.tokens_cut},
                               {"without_labels", counts.without_labels}});
      }
      if (!source.corpus.empty()) sources.back()["corpus"] = source.corpus;
    }
    json["sets"].push_back({{"name", set.name},
                            {"samples_requested", or_null(set.samples_requested)},
                            {"samples", set.samples},
                            {"sources", std::move(sources)}});
  }
  if (report.progress) json["progress"] = config::describe_progress(*report.progress);
  if (action == CacheAction::kBuild) {
    json.update({{"built", report.built},
                 {"reused", report.reused},
                 {"adopted", report.adopted},
                 {"linked", report.linked}});
  } else if (action == CacheAction::kCheck) {
    json.update({{"ready", report.problems.empty()}, {"problems", report.problems}});
  }
  return to_text(json) + "\n";
}

// At the start of a phase, the state is that of the phase which has ended, since that one says what has been
// read.
LoaderState state_of(BatchOptions options) {
  if (options.consumed_samples == 0 && options.data.continue_from)
    options.consumed_samples = std::get<std::int64_t>(options.data.continue_from->at("consumed_samples"));
  const std::int64_t position = options.consumed_samples;
  const BatchReader reader(options);
  LoaderState state = reader.state_at(position);
  if (position == 0 || options.data.continue_from || state.at("phase_start") != state.at("consumed_samples"))
    return state;
  options.consumed_samples = options.samples_before(reader.first_step() - 1);
  return BatchReader(options).state_at(position);
}

}  // namespace

void prepare_cache_main(const config::Settings& settings) {
  const config::PrepareCacheSettings& request = settings.prepare_cache;
  CacheAction action = CacheAction::kBuild;
  if (request.dry_run) action = CacheAction::kDryRun;
  if (request.check) action = CacheAction::kCheck;
  const LoaderOptions options = config::resolve_job(settings);
  const CacheReport report = prepare_cache(options.cache_options(), action, request.phase);
  if (!request.write_state.empty()) write_state(request.write_state, state_of(options));
  std::fputs((settings.json ? report_json : report_table)(report, action).c_str(), stdout);
  for (const std::string& warning : report.warnings) warn(settings, warning);
  if (!report.problems.empty())
    throw Error("the cache is not ready: " + report.problems.front() + ". Run again without --check");
}

}  // namespace dcp::tools
