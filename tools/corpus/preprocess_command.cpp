#include "corpus/preprocess_command.h"

#include <chrono>
#include <csignal>
#include <format>

#include "common/terminal.h"
#include "common/units.h"
#include "corpus/progress_bar.h"
#include "corpus/stop_signals.h"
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

void print_as_text(const PreprocessResult& result, bool is_chat) {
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

}  // namespace

Json describe(const PreprocessResult& result) {
  const PreprocessReport& report = result.report;
  Json datasets = Json::array();
  for (const PreprocessReport::Dataset& dataset : report.datasets) {
    datasets.push_back(describe_dataset(dataset.prefix, report.dtype, dataset.counts));
    datasets.back()["json_key"] = dataset.json_key;
    if (!dataset.data_args_path.empty()) datasets.back()["data_args_path"] = dataset.data_args_path;
    if (!dataset.supervision) continue;
    datasets.back()["supervised_tokens"] = dataset.supervision->tokens;
    datasets.back()["unsupervised_conversations"] = dataset.supervision->unsupervised_conversations;
  }
  constexpr std::array kStatus = {"written", "up_to_date", "share_done"};
  return {{"status", kStatus[static_cast<int>(report.outcome)]},
          {"datasets", datasets},
          {"unfinished_tasks", report.unfinished_tasks},
          {"tokenizer", describe_tokenizer(result.tokenizer->info())},
          {"bos_id", or_null(report.bos_id)},
          {"eod_id", or_null(report.eod_id)},
          {"input_files", report.input_files},
          {"input_bytes", report.progress.done_bytes},
          {"resumed_bytes", report.progress.resumed_bytes},
          {"skipped_records", report.skipped_records},
          {"replaced_surrogates", report.replaced_surrogates},
          {"rejects_path", report.rejects_path.empty() ? Json() : Json(report.rejects_path)},
          {"workers", report.workers},
          {"seconds", result.seconds},
          {"serial_seconds",
           {{"loading", result.loading_seconds},
            {"reading", report.serial_seconds.reading},
            {"ordering", report.serial_seconds.ordering},
            {"publishing", report.serial_seconds.publishing}}},
          {"notes", report.notes}};
}

PreprocessResult run_preprocess(PreprocessFlags flags) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  PreprocessOptions& options = flags.options;
  const bool uses_default = !flags.tokenizer.named();
  if (uses_default && !options.output_prefix.empty()) {
    throw UsageError(
        "--output-prefix needs a tokenizer: give --tokenizer-model, or --tokenizer-type ByteTokenizer for "
        "raw bytes");
  }
  if (uses_default) flags.tokenizer.type = "ByteTokenizer";
  if (flags.sft) options.chat = flags.chat;
  if (flags.sft && flags.tokenizer.type == "SFTTokenizer") flags.tokenizer.type = "HuggingFaceTokenizer";
  if (flags.task_count) {
    options.task = Task{*flags.task_count, flags.task_index};
  } else if (flags.distributed) {
    options.task = task_from_environment();
  }
  PreprocessResult result;
  result.tokenizer = Tokenizer::load(flags.tokenizer);
  result.loading_seconds = elapsed();
  PreprocessReport& report = result.report = preprocess(options, *result.tokenizer);
  result.seconds = elapsed();

  if (uses_default) {
    report.notes.emplace_back(
        "no tokenizer was named, so the built-in ByteTokenizer made a token of each byte (see "
        "--tokenizer-model)");
  }
  if (flags.max_documents) {
    report.notes.emplace_back(
        "--max-documents has no effect: in Megatron too, it only limits --find-optimal-num-workers");
  }
  if (flags.use_gigatoken && report.bos_id && !options.prepend_bos) {
    report.notes.emplace_back(
        "the tokenizer added BOS, as in preprocess_data.py; to leave it out, as preprocess_data_fast.py "
        "does, give --tokenizer-hf-no-include-special-tokens");
  }
  if (flags.partitions > 1 && !flags.keep_sequential_samples) {
    report.notes.emplace_back(
        "the documents are in input order; Megatron's --partitions would have reordered them");
  }
  return result;
}

void run_and_print(PreprocessFlags flags) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit is then an error like any full disk.
  flags.options.stop = &catch_stop_signals();
  PreprocessResult result;
  {
    ProgressBar bar(/*owns_terminal=*/!flags.task_count && !flags.distributed);
    flags.options.on_progress = [&](const Progress& now) {
      bar.update(now.done_bytes, now.total_bytes, now.resumed_bytes);
    };
    result = run_preprocess(flags);
  }
  flags.json ? print_json(describe(result)) : print_as_text(result, flags.sft);
}

}  // namespace dcp::tools
