// The options of dcp-preprocess and of Python's preprocess().
#include <chrono>
#include <format>

#include "options/rows.h"

namespace dcp::config {
namespace {

void add_corpus_rows(OptionTable& table, PreprocessOptions& options) {
  table.group("Preprocessing", kPreprocessing);
  table
      .add("--input PATH", options.inputs,
           "The corpus: files, folders or quoted globs, or - for standard input. A file is JSONL (plain, "
           "gzip or "
           "zstd) or Parquet.")
      .accumulates()
      .required();
  table
      .add("--output-prefix PREFIX", options.output_prefix,
           "The output is PREFIX_KEY_document.bin and .idx, for each of --json-keys. If you give a prefix, "
           "you "
           "must also name a tokenizer.")
      .default_is("the input file's name");
  table
      .add("--json-keys KEY", options.json_keys,
           "The fields that hold the text. Each field becomes a dataset of its own. A dot selects a nested "
           "field, "
           "as in meta.title.")
      .alias("--json-key")
      .accumulates();
  table.add("--append-eod", options.append_eod, "Ends each document with the end-of-document (EOD) token.");
  table.add("--prepend-bos", options.prepend_bos,
            "Starts each sequence with the BOS token, unless the tokenizer already adds it.");
  table.add_enum("--on-error", options.skip_bad_records, {"stop", "skip"},
                 "What to do with a bad record, such as invalid JSON. Skipped records are listed in a file.");
  table.add("--max-record-bytes", options.max_record_bytes, "Treats a larger record as a bad record.")
      .default_is("1 GiB, which is also the maximum");
  table.add("--overwrite", options.overwrite, "Replaces an existing dataset that has the same prefix.");
  table.add("--workers", options.workers, "The number of threads.")
      .range(1, 1024)
      .default_is("one for each core that the process may use");
}

void add_chat_rows(OptionTable& table, CorpusSettings& corpus) {
  table.group("Chat data", kPreprocessing);
  table.add("--sft", corpus.sft,
            "Reads each record as a conversation, and writes a loss mask that marks the tokens to train on.");
  table.add(
      "--preference", corpus.chat.preference,
      "Reads each record as a pair of a chosen and a rejected answer, for DPO and similar methods. Each pair "
      "becomes one document with two conversations.");
  table
      .add("--chat-template TEMPLATE", corpus.chat.chat_template,
           "The Jinja template that turns a conversation into text. Give tokenizer for the model's own "
           "template, or "
           "the name of another of its templates, a file, or the text of a template.")
      .default_is("tokenizer")
      .python_type("Path");
  table.add("--chat-template-kwargs JSON", corpus.chat.template_variables,
            R"(Variables for the template, as a JSON object such as {"enable_thinking": false}.)");
  table.add("--chat-format", corpus.chat.format, "A built-in format to use in place of a template.")
      .one_of(chat_format_names());
  const auto set_format = [&corpus](const Option&, const std::string& name) {
    if (name == "identity") {
      throw UsageError(
          "--sft-tokenizer-prompt-format identity trains on the prompts in megatron-core 0.19, but masks "
          "them from "
          "0.20 on. Give --chat-format identity to train on them, or --chat-format identity-masked to mask "
          "them");
    }
    corpus.chat.format = name;
  };
  table.add_parsed("--sft-tokenizer-prompt-format", set_format, "Megatron's name for --chat-format.")
      .one_of(chat_format_names())
      .excludes({"--chat-format"});
  table
      .add("--allow-dropped WHAT", corpus.chat.allow_dropped,
           "Accepts records of which the template or format leaves this out, and counts them in the summary. "
           "call-content is the text of an answer that also has tool calls.")
      .one_of(droppable_names())
      .accumulates()
      .default_is("such a record is bad");
  table
      .add("--preview N", corpus.preview,
           "Prints the first N records with their supervised spans marked, and writes nothing. N is 3 if you "
           "leave it out.")
      .if_bare("3")
      .range(1, 1'000'000)
      .only(kPreprocessCommand);
}

void add_cluster_rows(OptionTable& table, Settings& settings) {
  table.group("Preprocessing on many machines", kPreprocessing);
  table.add("--distributed", settings.corpus.distributed,
            "Shares the work among the tasks that mpirun, srun or a Slurm job array started.");
  table
      .add(
          "--task-index", settings.corpus.task_index,
          "This task's number, counted from 0. Use it with a launcher that --distributed does not recognize.")
      .needs("--task-count");
  table.add("--task-count", settings.corpus.task_count, "The total number of tasks, for --task-index.")
      .needs("--task-index");
  table.add(
      "--no-merge", settings.preprocess.merge,
      "Keeps each task's output as a separate dataset, and lists the datasets in a file that a training job "
      "can read.");
}

// These are the other flags of Megatron's preprocess_data.py.
void add_megatron_script_rows(OptionTable& table, CorpusSettings& corpus) {
  table.add("--partitions", corpus.partitions, "").hidden();
  table.add("--max-documents", corpus.max_documents, "").hidden();
  table.add("--keep-sequential-samples", corpus.keep_sequential_samples, "").hidden();
  table.add("--use-gigatoken", corpus.use_gigatoken, "").hidden();
  const auto check_layout = [](const Option&, const std::string& layout) {
    if (layout != "mmap") throw UsageError("--dataset-impl " + layout + " is not supported: only mmap is");
  };
  table.add_parsed("--dataset-impl", check_layout, "").hidden();
  table.ignore(kPreprocessing, {"--log-interval", "--keep-newlines", "--lang", "--find-optimal-num-workers",
                                "--workers-to-check", "--performance-dir", "--chunk-size"});
  table.refuse(
      kPreprocessing, {"--split-sentences"},
      "split the text beforehand and give each record a list of sentences, since each element of a list "
      "value becomes a sequence");
}

std::optional<ChatOptions> resolve_chat(const Settings& settings) {
  const CorpusSettings& corpus = settings.corpus;
  if (!corpus.is_chat()) {
    for (const char* flag : {"--chat-template", "--chat-template-kwargs", "--chat-format",
                             "--sft-tokenizer-prompt-format", "--allow-dropped"}) {
      if (settings.given(flag)) throw UsageError(std::format("{} needs --sft or --preference", flag));
    }
    return std::nullopt;
  }
  // An unset variable in a script must not silently choose the tokenizer's template.
  if (settings.given("--chat-template") && corpus.chat.chat_template.empty())
    throw UsageError("--chat-template is empty: give tokenizer, a file or a template");
  return corpus.chat;
}

PreprocessOptions resolve_preprocess(const Settings& settings) {
  const CorpusSettings& corpus = settings.corpus;
  PreprocessOptions options = settings.preprocess;
  options.chat = resolve_chat(settings);
  if (corpus.task_count) {
    options.task = Task{*corpus.task_count, corpus.task_index};
  } else if (corpus.distributed) {
    options.task = task_from_environment();
  }
  return options;
}

TokenizerOptions resolve_corpus_tokenizer(const Settings& settings) {
  TokenizerOptions tokenizer = settings.tokenizer;
  if (!tokenizer.named()) {
    // An unset variable in a script must not silently turn a real corpus into bytes.
    if (!settings.preprocess.output_prefix.empty()) {
      throw UsageError(
          "--output-prefix needs a tokenizer: give --tokenizer-model, or --tokenizer-type ByteTokenizer for "
          "raw "
          "bytes");
    }
    tokenizer.type = "ByteTokenizer";
  }
  if (settings.corpus.is_chat() && tokenizer.type == "SFTTokenizer") tokenizer.type = "HuggingFaceTokenizer";
  return tokenizer;
}

void add_notes(const Settings& settings, PreprocessReport& report) {
  const CorpusSettings& corpus = settings.corpus;
  if (!settings.tokenizer.named()) {
    report.notes.emplace_back(
        "no tokenizer was named, so the built-in ByteTokenizer made a token of each byte (see "
        "--tokenizer-model)");
  }
  if (corpus.max_documents) {
    report.notes.emplace_back(
        "--max-documents has no effect: in Megatron too, it only limits --find-optimal-num-workers");
  }
  if (corpus.use_gigatoken && report.bos_id && !settings.preprocess.prepend_bos) {
    report.notes.emplace_back(
        "the tokenizer added BOS, as in preprocess_data.py; to leave it out, as preprocess_data_fast.py "
        "does, give "
        "--tokenizer-hf-no-include-special-tokens");
  }
  if (corpus.partitions > 1 && !corpus.keep_sequential_samples) {
    report.notes.emplace_back(
        "the documents are in input order; Megatron's --partitions would have reordered them");
  }
}

}  // namespace

void add_preprocess_rows(OptionTable& table, Settings& settings) {
  add_corpus_rows(table, settings.preprocess);
  add_megatron_script_rows(table, settings.corpus);
  add_chat_rows(table, settings.corpus);
  add_cluster_rows(table, settings);
}

PreprocessResult run_preprocess(const Settings& settings) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const TokenizerOptions tokenizer = resolve_corpus_tokenizer(settings);
  const PreprocessOptions options = resolve_preprocess(settings);
  PreprocessResult result;
  result.tokenizer = Tokenizer::load(tokenizer);
  result.loading_seconds = elapsed();
  result.report = preprocess(options, *result.tokenizer);
  result.seconds = elapsed();
  add_notes(settings, result.report);
  return result;
}

PreviewResult run_preview(const Settings& settings, std::size_t max_records) {
  const PreprocessOptions options = resolve_preprocess(settings);
  PreviewResult result;
  result.tokenizer = Tokenizer::load(resolve_corpus_tokenizer(settings));
  result.preview = preview_chats(options, *result.tokenizer, max_records);
  return result;
}

}  // namespace dcp::config
