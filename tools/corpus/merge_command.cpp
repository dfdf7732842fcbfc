#include <csignal>

#include "common/command.h"
#include "common/json_text.h"
#include "common/terminal.h"
#include "common/units.h"
#include "corpus/progress_bar.h"
#include "corpus/summary.h"
#include "dcp/config/settings.h"

namespace dcp::tools {

void merge_main(const config::Settings& settings) {
  MergeOptions options = settings.merge;
  std::signal(SIGXFSZ, SIG_IGN);
  MergeReport report;
  {
    ProgressBar bar;
    options.on_progress = [&](std::uint64_t done_bytes, std::uint64_t total_bytes) {
      bar.update(done_bytes, total_bytes);
    };
    report = merge_datasets(options);
  }
  const Manifest& manifest = report.manifest;
  if (settings.json) {
    Json result = {{"status", report.up_to_date ? "up_to_date" : "written"}};
    result.update(config::describe_dataset(options.output_prefix, manifest.dtype, manifest.counts));
    result.update({{"inputs", report.merged_prefixes}, {"notes", report.notes}});
    return print_json(result);
  }
  const std::string name = options.output_prefix + ".{bin,idx}";
  print_line("{}", report.up_to_date ? name + " is up to date" : "Wrote " + name);
  print_row("inputs", format_count(report.merged_prefixes.size()));
  print_counts(manifest.dtype, manifest.counts);
  if (manifest.provenance.tokenizer) print_tokenizer(*manifest.provenance.tokenizer);
  print_notes(report.notes);
}

}  // namespace dcp::tools
