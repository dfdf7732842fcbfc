#include <CLI/CLI.hpp>
#include <limits>

#include "common/command.h"
#include "common/tokenizer_flags.h"
#include "corpus/inspect_command.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("dcp-inspect",
                              "Describes, checks and decodes a dataset, whichever tool wrote it.");
  dcp::tools::InspectFlags flags;
  CLI::App& app = command.flags();
  app.add_option("prefix", flags.prefixes, "The dataset: PREFIX.bin and PREFIX.idx")->required();
  app.add_option("--document", flags.document, "Print this document, counting from 0")
      ->check(CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()).description(""));
  app.add_flag("--verify", flags.verify, "Read everything, and check structure, ids and checksums");
  app.add_flag("--add-checksums", flags.add_checksums,
               "Add block checksums to one or more datasets, so that every read of them is checked")
      ->excludes("--verify", "--document");
  app.add_flag("--json", flags.json, "Print JSON");
  dcp::tools::add_tokenizer_flags(command, flags.tokenizer);
  return command.run(argc, argv, [&] { dcp::tools::run_inspect(flags); });
}
