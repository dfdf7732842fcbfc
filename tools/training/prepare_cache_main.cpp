#include <CLI/CLI.hpp>
#include <cstdio>

#include "dcp/error.h"
#include "dcp/index_cache.h"
#include "training/cache_report_text.h"
#include "training/job_flags.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  using dcp::CacheAction;
  dcp::tools::Command command("dcp-prepare-cache", "Builds a training job's index cache, as Megatron would.");
  CLI::App& flags = command.flags();
  CacheAction action = CacheAction::kBuild;
  std::optional<int> phase;
  bool json = false;
  CLI::Option* dry_run = flags.add_flag_callback(
      "--dry-run", [&] { action = CacheAction::kDryRun; }, "Print the plan and write nothing");
  flags
      .add_flag_callback(
          "--check", [&] { action = CacheAction::kCheck; }, "Exit with 0 only if the cache is ready")
      ->excludes(dry_run);
  flags.add_option("--phase", phase, "Only this phase of training, counted from 0 (default: all)");
  flags.add_flag("--json", json, "Print JSON in place of a table");
  dcp::tools::JobFlags job(command, dcp::tools::JobFlags::Serves::kAllRanks);
  // These shape batches and choose the sampler, and leave the indices as they are.
  command.ignore_flag("--reset-attention-mask");
  flags.remove_option(flags.get_option("--dataloader-type"));
  command.ignore_flag("--dataloader-type");

  return command.run(argc, argv, [&] {
    const dcp::CacheReport report = dcp::prepare_cache(job.options().cache_options(), action, phase);
    std::fputs((json ? dcp::tools::to_json : dcp::tools::to_table)(report, action).c_str(), stdout);
    for (const std::string& warning : report.warnings) command.warn(warning);
    if (!report.problems.empty()) {
      throw dcp::Error("the cache is not ready: " + report.problems.front() + ". Run again without --check");
    }
  });
}
