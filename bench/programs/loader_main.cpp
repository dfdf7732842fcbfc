// Times one of the loader library's entry points over a job. Takes dcp-batches' data flags.

#include <CLI/CLI.hpp>

#include <print>

#include "dcp/index_cache.h"
#include "programs/stopwatch.h"
#include "training/job_flags.h"

namespace {

using dcp::bench::seconds_for;

struct Tally {
  double opening_seconds = 0;
  std::uint64_t tokens = 0;
  std::int64_t digest = 0;  // The suites compare it with the peer's.

  void add(const dcp::Batch& batch) {
    tokens += batch.tokens.size();
    digest += batch.tokens.front() + batch.labels.back() + batch.position_ids.back() +
              static_cast<std::int64_t>(batch.loss_mask.back());
  }
};

void use_loader(const dcp::LoaderOptions& options, std::uint64_t most_tokens, Tally& tally) {
  std::unique_ptr<dcp::Loader> loader;
  tally.opening_seconds = seconds_for([&] { loader = std::make_unique<dcp::Loader>(options); });
  while (const std::optional<dcp::Batch> batch = loader->next_batch()) {
    tally.add(*batch);
    if (tally.tokens >= most_tokens) break;
  }
}

void use_reader(const dcp::BatchOptions& options, Tally& tally) {
  const dcp::BatchReader reader(options);
  for (std::int64_t step = 0; step < reader.steps(); ++step) {
    for (const dcp::Batch& batch : reader.read_step(step)) tally.add(batch);
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("bench-loader", "Times the loader library.");
  std::string call = "Loader";
  std::uint64_t most_tokens = UINT64_MAX;
  command.flags()
      .add_option("--call", call)
      ->check(CLI::IsMember({"Loader", "BatchReader", "prepare_cache"}));
  command.flags().add_option("--stop-after-tokens", most_tokens, "For Loader");
  dcp::tools::JobFlags job(command);
  return command.run(argc, argv, [&] {
    const dcp::LoaderOptions options = job.options();
    Tally tally;
    const double seconds = seconds_for([&] {
      if (call == "Loader") use_loader(options, most_tokens, tally);
      if (call == "BatchReader") use_reader(options, tally);
      if (call == "prepare_cache") dcp::prepare_cache(options.cache_options());
    });
    std::print(R"({{"seconds": {}, "opening_seconds": {}, "tokens": {}, "digest": {}}})", seconds,
               tally.opening_seconds, tally.tokens, tally.digest);
  });
}
