#include "dcp/config/summary.h"

#include <array>
#include <nlohmann/json.hpp>

#include "dcp/config/resolve.h"
#include "dcp/internal/printable.h"

namespace dcp::config {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& json) {
  return printable_json(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Json describe_progress(const RunProgress& progress) {
  const auto or_null = [](std::optional<std::int64_t> value) { return value ? Json(*value) : Json(); };
  Json sources = Json::array();
  for (const SourceProgress& source : progress.sources) {
    sources.push_back({{"prefix", source.prefix},
                       {"tokens", source.tokens},
                       {"tokens_seen", source.tokens_seen},
                       {"epochs", source.epochs()},
                       {"epochs_done", or_null(source.epochs_done)},
                       {"tokens_left", or_null(source.tokens_left)},
                       {"repeats_at_step", or_null(source.repeats_at_step)},
                       {"mixes_epochs", source.mixes_epochs}});
  }
  return {{"step", progress.step},
          {"consumed_samples", progress.consumed_samples},
          {"changed_at_step", or_null(progress.changed_at_step)},
          {"dropped_sources", progress.dropped_sources},
          {"sources", std::move(sources)}};
}

std::string progress_json(const RunProgress& progress) { return to_text(describe_progress(progress)); }

Json describe_dataset(const std::string& prefix, DType dtype, const DatasetCounts& counts) {
  return {{"prefix", prefix},
          {"dtype", name_of(dtype)},
          {"documents", counts.documents},
          {"empty_documents", counts.empty_documents},
          {"sequences", counts.sequences},
          {"tokens", counts.tokens}};
}

Json describe_tokenizer(const TokenizerInfo& tokenizer) {
  return {{"type", tokenizer.options.type},
          {"model", tokenizer.options.model},
          {"hash", tokenizer.hash},
          {"vocab_size", tokenizer.vocab_size}};
}

std::string summary_json(const PreprocessResult& result) {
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
  const Json summary = {{"status", kStatus[static_cast<int>(report.outcome)]},
                        {"datasets", datasets},
                        {"unfinished_tasks", report.unfinished_tasks},
                        {"tokenizer", describe_tokenizer(result.tokenizer->info())},
                        {"bos_id", report.bos_id ? Json(*report.bos_id) : Json()},
                        {"eod_id", report.eod_id ? Json(*report.eod_id) : Json()},
                        {"input_files", report.input_files},
                        {"input_bytes", report.progress.done_bytes},
                        {"resumed_bytes", report.progress.resumed_bytes},
                        {"skipped_records", report.skipped_records},
                        {"replaced_surrogates", report.replaced_surrogates},
                        {"chat_counts", report.chat_counts},
                        {"rejects_path", report.rejects_path.empty() ? Json() : Json(report.rejects_path)},
                        {"workers", report.workers},
                        {"seconds", result.seconds},
                        {"serial_seconds",
                         {{"loading", result.loading_seconds},
                          {"reading", report.serial_seconds.reading},
                          {"ordering", report.serial_seconds.ordering},
                          {"publishing", report.serial_seconds.publishing}}},
                        {"notes", report.notes}};
  return to_text(summary);
}

}  // namespace dcp::config
