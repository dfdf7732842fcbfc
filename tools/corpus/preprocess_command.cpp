#include <csignal>
#include <format>

#include "common/command.h"
#include "common/terminal.h"
#include "common/units.h"
#include "corpus/masked_text.h"
#include "corpus/progress_bar.h"
#include "corpus/stop_signals.h"
#include "corpus/summary.h"
#include "dcp/config/resolve.h"
#include "dcp/config/summary.h"
#include "dcp/internal/joined.h"

namespace dcp::tools {
namespace {

using Outcome = PreprocessReport::Outcome;

std::string describe_token(const Tokenizer& tokenizer, std::optional<std::int32_t> id,
                           std::string_view flag) {
  if (!id) return std::format("none (see {})", flag);
  const std::string text = tokenizer.decode(std::array{std::int64_t{*id}});
  return std::format("{}{}{}", *id, text.empty() ? "" : " ", text);
}

void print_as_text(const config::PreprocessResult& result, bool is_chat) {
  const PreprocessReport& report = result.report;
  const Tokenizer& tokenizer = *result.tokenizer;
  if (const std::vector<int>& tasks = report.unfinished_tasks; report.outcome == Outcome::kShareDone) {
    const auto listed = std::span(tasks).first(std::min<std::size_t>(tasks.size(), 20));
    print_line("This task's share is done. {}",
               tasks.empty()
                   ? "Another task is publishing the dataset."
                   : std::format("The last to finish publishes the dataset; not finished: {}{}",
                                 joined(listed, ", "), listed.size() < tasks.size() ? ", ..." : ""));
  }
  for (const PreprocessReport::Dataset& dataset : report.datasets) {
    const std::string name = dataset.prefix + (dataset.data_args_path.empty() ? ".{bin,idx}" : "/");
    print_line("{}", report.outcome == Outcome::kUpToDate ? name + " is up to date" : "Wrote " + name);
    if (!dataset.data_args_path.empty())
      print_row("train with", "--data-args-path " + dataset.data_args_path);
    print_counts(report.dtype, dataset.counts);
    if (!dataset.supervision) continue;
    print_row("supervised", format_count(dataset.supervision->tokens) + " tokens, flagged in the loss mask");
    if (const std::uint64_t count = dataset.supervision->unsupervised_conversations) {
      print_row("no answer", format_count(count) + " conversation(s), which the loader will leave out");
    }
  }
  print_tokenizer(tokenizer.info());
  // A chat's layout brings its own, so their absence needs no remedy.
  if (report.bos_id || !is_chat) print_row("BOS", describe_token(tokenizer, report.bos_id, "--prepend-bos"));
  if (report.eod_id || !is_chat) print_row("EOD", describe_token(tokenizer, report.eod_id, "--append-eod"));
  if (report.skipped_records != 0) {
    print_row("skipped", std::format("{} bad record(s), listed in {}", format_count(report.skipped_records),
                                     report.rejects_path));
  }
  if (report.replaced_surrogates != 0) {
    print_row("replaced", format_count(report.replaced_surrogates) + " lone surrogate(s) with U+FFFD");
  }
  if (report.outcome != Outcome::kUpToDate) {
    const auto resumed = static_cast<double>(report.progress.resumed_bytes);
    const double read = static_cast<double>(report.progress.done_bytes) - resumed;
    if (resumed != 0) print_row("resumed", "after " + format_bytes(resumed));
    print_row("read", std::format("{} in {} ({}/s, {} worker(s))", format_bytes(read),
                                  format_duration(result.seconds), format_bytes(read / result.seconds),
                                  report.workers));
  }
  print_notes(report.notes);
}

// A bad record is shown with the rest, and then fails the command as it would fail the job.
void print_preview(const config::Settings& settings, std::size_t max_records) {
  const auto [tokenizer, preview] = config::run_preview(settings, max_records);
  Json records = Json::array();
  for (const ChatPreview::Entry& record : preview.records) {
    if (settings.json) {
      records.push_back({{"place", record.place},
                         {"conversations", describe_masked(record.conversations, tokenizer.get())},
                         {"error", record.error.empty() ? Json() : Json(record.error)}});
      continue;
    }
    print_line("=== {}", record.place);
    if (!record.error.empty()) print_line("Bad record: {}.", record.error);
    print_masked(record.conversations, tokenizer.get(), settings.corpus.chat.preference);
  }
  settings.json ? print_json({{"records", records}, {"notes", preview.notes}}) : print_notes(preview.notes);
  for (const ChatPreview::Entry& record : preview.records) {
    if (!record.error.empty() && !settings.preprocess.skip_bad_records)
      throw Error(std::format("{}: {}. The job would stop at this record", record.place, record.error));
  }
}

}  // namespace

void preprocess_main(const config::Settings& parsed) {
  std::signal(SIGXFSZ,
              SIG_IGN);  // A file-size limit then causes an ordinary write error, as a full disk does.
  config::Settings settings = parsed;
  settings.preprocess.stop = &catch_stop_signals();
  if (settings.corpus.preview) return print_preview(settings, *settings.corpus.preview);
  config::PreprocessResult result;
  {
    ProgressBar bar(/*owns_terminal=*/!settings.corpus.task_count && !settings.corpus.distributed);
    settings.preprocess.on_progress = [&](const Progress& now) {
      bar.update(now.done_bytes, now.total_bytes, now.resumed_bytes);
    };
    result = config::run_preprocess(settings);
  }
  if (settings.json) return std::println("{}", config::summary_json(result));
  print_as_text(result, settings.corpus.is_chat());
}

}  // namespace dcp::tools
