// The options that belong to one command and need no rules.
#include "options/rows.h"

namespace dcp::config {
namespace {

void add_inspect_rows(OptionTable& table, InspectSettings& inspect) {
  table.group("Inspecting a dataset", kInspectCommand);
  table
      .add("prefix PREFIX", inspect.prefixes,
           "The dataset, which is the files PREFIX.bin and PREFIX.idx. Only --add-checksums takes several.")
      .required();
  table
      .add("--document", inspect.document,
           "Prints the text of document N, counted from 0, and its input file and line. In chat data, the "
           "supervised spans are marked.")
      .range(0, INT64_MAX);
  table.add("--verify", inspect.verify,
            "Reads the whole dataset, and checks its structure, its token ids and its checksums.");
  table
      .add("--add-checksums", inspect.add_checksums,
           "Adds block checksums to datasets that lack them, so that the loader can check every read.")
      .excludes({"--verify", "--document"});
}

void add_prepare_cache_rows(OptionTable& table, PrepareCacheSettings& prepare) {
  table.group("Preparing the cache", kPrepareCacheCommand);
  table.add("--dry-run", prepare.dry_run,
            "Reports the samples and epochs that the job takes from each dataset, and writes nothing.");
  table
      .add(
          "--check", prepare.check,
          "Lists what is missing or stale in the cache, and writes nothing. The exit status is 0 only if the "
          "cache is ready.")
      .excludes({"--dry-run"});
  table
      .add("--phase", prepare.phase,
           "Prepares only this phase of --phase-transition-iterations, counted from 0.")
      .default_is("all phases");
  table
      .add("--write-state FILE", prepare.write_state,
           "Writes the loader's state at --consumed-samples, for --continue-from. Give it the flags that the "
           "run has had so far.")
      .excludes({"--dry-run", "--check"});
}

void add_batches_rows(OptionTable& table, Settings& settings) {
  table.group("Printing batches", kBatchesCommand);
  table.add("--step", settings.batches.step, "The first step to print. Step 0 is Megatron's iteration 1.")
      .default_is("0")
      .excludes({"--consumed-samples"});
  table.add("--steps", settings.batches.steps, "The number of steps to print.");
  table.add("--rank", settings.loader.rank, "The global rank whose batches are printed.");
  table.add_enum("--from", settings.loader.split, {"train", "valid", "test"}, "The split to read.");
  table.add(
      "--decode", settings.batches.decode,
      "Prints each sample as text, and names the documents and input lines that the sample comes from.");
}

}  // namespace

void add_command_rows(OptionTable& table, Settings& settings) {
  add_inspect_rows(table, settings.inspect);
  add_merge_rows(table, settings.merge);
  add_prepare_cache_rows(table, settings.prepare_cache);
  add_batches_rows(table, settings);
}

}  // namespace dcp::config
