// The options of dcp-find and of Python's find().
#include <algorithm>
#include <format>

#include "dcp/internal/token_locator.h"
#include "options/rows.h"

namespace dcp::config {
namespace {

// A job needs several of these options, so any one of them shows that the user means a job.
bool describes_job(const Settings& settings) {
  constexpr std::array kJobFlags = {"--seq-length",  "--global-batch-size", "--step-batch-size-schedule",
                                    "--train-iters", "--train-samples",     "--epochs",
                                    "--train-config"};
  return std::ranges::any_of(kJobFlags, std::cref(settings.given)) || settings.loader.data.continue_from;
}

bool names_data_by_flag(const Settings& settings) {
  constexpr std::array kDataFlags = {"--data-path",       "--data-args-path", "--train-data-path",
                                     "--valid-data-path", "--test-data-path", "--per-split-data-args-path",
                                     "--data-file-list"};
  return std::ranges::any_of(kDataFlags, std::cref(settings.given));
}

}  // namespace

void add_find_rows(OptionTable& table, Settings& settings) {
  FindSettings& find = settings.find;
  FindOptions& options = find.options;
  table.group(
      "Finding text", kFinding,
      "With a job's options, each hit has the steps and the ranks that read it. With only datasets, it "
      "has neither.");
  table.add("text TEXT", find.first_word, "The text to find, in quotes. Put it before the flags.")
      .only(kFindCommand);
  table.add("prefix PREFIX", find.prefixes, "The datasets to search, instead of --data-path.")
      .only(kFindCommand);
  table
      .add("--text TEXT", find.texts,
           "Several texts to find, instead of TEXT. If a text starts with a dash, put an equals sign before "
           "it.")
      .only(kFindCommand)
      .accumulates()
      .excludes({"--queries"});
  table.add("--queries FILE", find.queries_path,
            "Finds all the texts of a file in one pass, and counts the hits of each. The file is JSONL or "
            "Parquet, or a .txt file with a text on each line.");
  table
      .add("--json-keys KEY", find.json_keys,
           "The fields of --queries that hold the texts. Each element of a list is a query of its own.")
      .alias("--json-key")
      .accumulates()
      .needs("--queries");
  table
      .add("--words", options.words,
           "Finds every run of at least N consecutive words of a query, so that a partial copy is a hit too.")
      .range(1, INT32_MAX)
      .default_is("whole queries");
  table.add("--normalize", options.normalize,
            "Finds each query as the tokenizer would store it, for example in lower case for an uncased "
            "tokenizer.");
  table.add("--count", options.count_only, "Gives the number of hits of each query, instead of the hits.");
  table.add("--context", options.context_bytes, "The number of bytes of text to show on each side of a hit.");
  for (const auto& [flag, takers] : {std::pair("--from", kFindCommand), {"--subset", kPythonFind}}) {
    table
        .add_enum(flag, settings.loader.split, {"train", "valid", "test"},
                  "The split whose steps are listed.")
        .only(takers);
  }
}

FindOptions resolve_find(const Settings& settings, std::vector<std::string>& notes,
                         const std::optional<Grid>& grid) {
  const FindSettings& find = settings.find;
  Words texts = find.texts;
  Words prefixes = find.prefixes;
  if (find.first_word) {
    Words& words = texts.empty() && find.queries_path.empty() ? texts : prefixes;
    words.insert(words.begin(), *find.first_word);
  }
  const bool is_command = settings.entry_point == kFindCommand;
  if (texts.empty() == find.queries_path.empty()) {
    throw UsageError(is_command ? "give the text to find before the flags, or give --queries"
                                : "give either texts to find, or --queries");
  }
  if (!prefixes.empty() && names_data_by_flag(settings)) {
    throw UsageError(std::format(
        "unexpected argument \"{}\", since a flag names the datasets. Put a text of several words in quotes",
        prefixes.front()));
  }
  if (prefixes.empty() && !names_data_by_flag(settings))
    throw UsageError("name the datasets with --data-path");

  FindOptions options = find.options;
  for (std::string& text : texts) options.queries.push_back({std::move(text)});
  if (!find.queries_path.empty()) options.queries = read_queries(find.queries_path, find.json_keys, notes);
  options.threads = settings.loader.data.builder_threads;
  options.tokenizer = settings.tokenizer;
  if (describes_job(settings)) {
    options.job = resolve_job(settings, grid);
    if (!prefixes.empty()) options.job->data.data_path = prefixes;
  } else {
    options.datasets = prefixes.empty() ? datasets_of(settings.loader.data) : prefixes;
  }
  return options;
}

}  // namespace dcp::config
