#include "tools/corpus/preprocess_flags.h"

#include <CLI/CLI.hpp>

#include "tools/common/tokenizer_flags.h"

namespace dcp::tools {

void add_preprocess_flags(Command& command, PreprocessFlags& flags) {
  PreprocessOptions& options = flags.options;
  CLI::App& app = command.flags();

  take_words(app.add_option("--input", options.inputs,
                            "JSONL (plain, gzip, zstd) or Parquet: files, folders, globs, or -"))
      ->required();
  app.add_option("--output-prefix", options.output_prefix, "Writes PREFIX_KEY_document.{bin,idx}")
      ->check(refuse_empty);
  take_words(app.add_option("--json-keys", options.json_keys,
                            "The fields with text, such as meta.title (default: text)"));
  app.add_flag("--append-eod", options.append_eod, "End each document with the EOD token");
  app.add_flag("--prepend-bos", options.prepend_bos,
               "Start each sequence with BOS, unless the tokenizer does");
  app.add_option_function<std::string>(
         "--on-error", [&](const std::string& policy) { options.skip_bad_records = policy == "skip"; },
         "What a bad record does (default: stop)")
      ->check(CLI::IsMember({"stop", "skip"}));
  app.add_option("--max-record-bytes", options.max_record_bytes,
                 "A larger record is bad (default and most: 1 GiB)");
  app.add_flag("--overwrite", options.overwrite, "Replace the dataset that is there");
  app.add_option("--workers", options.workers, "Default: the cores that this process may use")
      ->check(CLI::Range(1, 1024));
  app.add_flag("--json", flags.json, "Print the summary as JSON");

  const std::string chat = "Chat data";
  app.add_flag("--sft", flags.sft, "Read conversations, and write a loss mask beside the tokens")
      ->group(chat);
  app.add_option("--chat-format,--sft-tokenizer-prompt-format", flags.chat.format, "The layout of the turns")
      ->check(CLI::IsMember(chat_format_names()))
      ->needs("--sft")
      ->group(chat);
  command.refuse_flag("--chat-template",
                      "Jinja templates are rendered in Python: call dcp_data.preprocess(..., sft=True, "
                      "chat_template=...), or choose a --chat-format");

  const std::string cluster = "Many machines";
  app.add_flag("--distributed", flags.distributed,
               "Share the work among the tasks of mpirun, srun or a job array")
      ->group(cluster);
  CLI::Option* index =
      app.add_option("--task-index", flags.task_index, "From 0, for any other launcher")->group(cluster);
  app.add_option("--task-count", flags.task_count, "Goes with --task-index")->group(cluster)->needs(index);
  index->needs("--task-count");
  app.add_flag_callback(
         "--no-merge", [&] { options.merge = false; }, "Leave shards and a --data-args-path file")
      ->group(cluster);
  add_tokenizer_flags(command, flags.tokenizer);

  app.add_option("--partitions", flags.partitions)->group("");
  app.add_option("--max-documents", flags.max_documents)->group("");
  app.add_flag("--keep-sequential-samples", flags.keep_sequential_samples)->group("");
  for (const char* name : {"--log-interval", "--keep-newlines", "--lang", "--find-optimal-num-workers",
                           "--workers-to-check", "--performance-dir", "--use-gigatoken"}) {
    command.ignore_flag(name);
  }
  command.refuse_flag(
      "--split-sentences",
      "split the text beforehand and give each record a list of sentences, since each element of "
      "a list value becomes a sequence");
}

}  // namespace dcp::tools
