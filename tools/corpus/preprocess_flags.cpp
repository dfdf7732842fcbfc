#include "corpus/preprocess_flags.h"

#include "common/flag_group.h"
#include "common/tokenizer_flags.h"
#include "dcp/error.h"

namespace dcp::tools {
namespace {

void add_job_flags(const FlagGroup& group, PreprocessFlags& flags) {
  PreprocessOptions& options = flags.options;
  take_words(group.value("--input", options.inputs,
                         "JSONL (plain, gzip, zstd) or Parquet: files, folders, globs, or -"))
      ->required();
  group.value("--output-prefix", options.output_prefix, "Writes PREFIX_KEY_document.{bin,idx}");
  take_words(group.value("--json-keys,--json-key", options.json_keys,
                         "The fields with text, such as meta.title (default: text)"));
  group.toggle("--append-eod", options.append_eod, "End each document with the EOD token");
  group.toggle("--prepend-bos", options.prepend_bos,
               "Start each sequence with BOS, unless the tokenizer does");
  const auto set_policy = [&options](const std::string& policy) {
    options.skip_bad_records = policy == "skip";
  };
  group.call("--on-error", set_policy, "What a bad record does (default: stop)")
      ->check(CLI::IsMember({"stop", "skip"}));
  group.value("--max-record-bytes", options.max_record_bytes,
              "A larger record is bad (default and most: 1 GiB)");
  group.toggle("--overwrite", options.overwrite, "Replace the dataset that is there");
  group.value("--workers", options.workers, "Default: the cores that this process may use")
      ->check(CLI::Range(1, 1024));
  group.toggle("--json", flags.json, "Print the summary as JSON");
}

void add_other_megatron_flags(Command& command, PreprocessFlags& flags) {
  const FlagGroup hidden{command.flags(), ""};
  hidden.value("--partitions", flags.partitions);
  hidden.value("--max-documents", flags.max_documents);
  hidden.toggle("--keep-sequential-samples", flags.keep_sequential_samples);
  hidden.toggle("--use-gigatoken", flags.use_gigatoken);
  hidden.call("--dataset-impl", [](const std::string& layout) {
    if (layout != "mmap") throw UsageError("--dataset-impl " + layout + " is not supported: only mmap is");
  });
  for (const char* name : {"--log-interval", "--keep-newlines", "--lang", "--find-optimal-num-workers",
                           "--workers-to-check", "--performance-dir", "--chunk-size"}) {
    command.ignore_flag(name);
  }
  command.refuse_flag("--split-sentences",
                      "split the text beforehand and give each record a list of sentences, since each "
                      "element of a list value becomes a sequence");
}

}  // namespace

void add_preprocess_flags(Command& command, PreprocessFlags& flags) {
  add_job_flags(FlagGroup{command.flags(), "Options"}, flags);

  const FlagGroup chat{command.flags(), "Chat data"};
  chat.toggle("--sft", flags.sft, "Read conversations, and write a loss mask beside the tokens");
  const auto set_megatron_format = [&flags](const std::string& name) {
    if (name == "identity") {
      throw UsageError(
          "--sft-tokenizer-prompt-format identity trains on the prompts in megatron-core 0.19, but masks "
          "them from 0.20 on. "
          "Give --chat-format identity to train on them, or --chat-format identity-masked to mask them");
    }
    flags.chat.format = name;
  };
  for (CLI::Option* option :
       {chat.value("--chat-format", flags.chat.format, "The layout of the turns"),
        chat.call("--sft-tokenizer-prompt-format", set_megatron_format, "Megatron's name for --chat-format")
            ->excludes("--chat-format")}) {
    option->check(CLI::IsMember(chat_format_names()))->needs("--sft");
  }
  command.refuse_flag("--chat-template",
                      "Jinja templates are rendered in Python: call dcp_data.preprocess(..., sft=True, "
                      "chat_template=...), or choose a --chat-format");

  const FlagGroup cluster{command.flags(), "Many machines"};
  cluster.toggle("--distributed", flags.distributed,
                 "Share the work among the tasks of mpirun, srun or a job array");
  CLI::Option* index = cluster.value("--task-index", flags.task_index, "From 0, for any other launcher");
  index->needs(cluster.value("--task-count", flags.task_count, "Goes with --task-index")->needs(index));
  cluster.toggle("--no-merge", flags.options.merge, "Leave shards and a --data-args-path file", false);

  add_tokenizer_flags(command, flags.tokenizer);
  add_other_megatron_flags(command, flags);
}

}  // namespace dcp::tools
