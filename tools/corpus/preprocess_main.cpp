#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <filesystem>

#include "dcp/preprocess.h"
#include "tools/common/command.h"
#include "tools/common/tokenizer_flags.h"

int main(int argc, char** argv) {
  dcp::tools::Command command("dcp-preprocess", "Tokenizes a corpus into Megatron's .bin and .idx files.");
  dcp::PreprocessOptions options;
  dcp::TokenizerOptions tokenizer;
  CLI::App& flags = command.flags();
  flags.add_option("--input", options.inputs, "JSONL files")->required()->take_all();
  flags.add_option("--output-prefix", options.output_prefix, "Writes PREFIX_KEY_document.bin and .idx");
  flags.add_option("--json-keys", options.json_keys, "The fields that hold text (default: text)")->take_all();
  flags.add_flag("--append-eod", options.append_eod, "End each document with the EOD token");
  flags.add_flag("--prepend-bos", options.prepend_bos, "Start each sequence with the BOS token");
  flags.add_option("--workers", options.workers, "Default: the cores that this process may use");
  dcp::tools::add_tokenizer_flags(command, tokenizer);
  return command.run(argc, argv, [&] {
    if (!tokenizer.named()) {
      if (!options.output_prefix.empty()) throw dcp::UsageError("name a tokenizer with --tokenizer-model");
      tokenizer.type = "ByteTokenizer";
    }
    if (options.output_prefix.empty())
      options.output_prefix = std::filesystem::path(options.inputs[0]).stem();
    for (const dcp::Manifest& dataset : dcp::preprocess(options, *dcp::Tokenizer::load(tokenizer)).datasets) {
      fmt::print("{} documents, {} tokens\n", dataset.counts.documents, dataset.counts.tokens);
    }
  });
}
