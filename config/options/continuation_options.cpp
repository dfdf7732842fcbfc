// The options that change a run in mid-course, or steer it past bad data.
#include "options/rows.h"

namespace dcp::config {

void add_continuation_rows(OptionTable& table, Settings& settings) {
  LoaderOptions& loader = settings.loader;
  table.group("Changing a run", kJobs);
  table
      .add_parsed(
          "--continue-from FILE",
          [&loader](const Option&, const std::string& path) { loader.data.continue_from = read_state(path); },
          "Goes on from a loader's state. If the datasets, the weights, the lengths or the batch size have "
          "changed, each dataset goes on from where it stopped.")
      .python_type("Path | Mapping[str, int | str]");
  table.add(
      "--epoch-by-epoch", loader.data.epoch_by_epoch,
      "Trains on all of a dataset before any of it comes again. By default, several epochs are shuffled "
      "together, as in Megatron.");
  table
      .add("--skip-steps RANGE", settings.job.skip_steps,
           "Leaves out these training steps, such as 120 or 120-135, counted from 0. No other sample moves.")
      .accumulates()
      .python_type("int | str | Sequence[int | str | range]");
  table
      .add_parsed(
          "--mask-documents FILE",
          [&loader](const Option&, const std::string& path) {
            loader.mask_documents = read_document_list(path);
          },
          "Sets the loss mask to 0 on the documents in a JSONL file, whose lines have the keys dataset and "
          "document. No sample moves.")
      .python_type("Path | Sequence[Mapping[str, object]]");
}

}  // namespace dcp::config
