// Times one of the loader library's entry points over a job. Takes dcp-batches' data flags.

#include <cstdio>
#include <print>

#include "dcp/config/command_line.h"
#include "dcp/config/resolve.h"
#include "dcp/index_cache.h"
#include "programs/stopwatch.h"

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

void use_loader(const dcp::LoaderOptions& options, std::uint64_t max_tokens, Tally& tally) {
  std::unique_ptr<dcp::Loader> loader;
  tally.opening_seconds = seconds_for([&] { loader = std::make_unique<dcp::Loader>(options); });
  while (const std::optional<dcp::Batch> batch = loader->next_batch()) {
    tally.add(*batch);
    if (tally.tokens >= max_tokens) break;
  }
}

void use_reader(const dcp::BatchOptions& options, Tally& tally) {
  const dcp::BatchReader reader(options);
  for (std::int64_t step = 0; step < reader.steps(); ++step) {
    for (const dcp::Batch& batch : reader.read_step(step)) tally.add(batch);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::string call = "Loader";
  std::uint64_t max_tokens = UINT64_MAX;
  dcp::config::Settings settings;
  dcp::config::OptionTable table(dcp::config::kBatchesCommand, settings);
  table.group("Benchmark", dcp::config::kBatchesCommand);
  table.add("--call", call, "").one_of({"Loader", "BatchReader", "prepare_cache"});
  table.add("--stop-after-tokens", max_tokens, "");
  dcp::config::parse_command_line(table, {argv + 1, argv + argc});

  const dcp::LoaderOptions options = dcp::config::resolve_job(settings);
  Tally tally;
  const double seconds = seconds_for([&] {
    if (call == "Loader") use_loader(options, max_tokens, tally);
    if (call == "BatchReader") use_reader(options, tally);
    if (call == "prepare_cache") dcp::prepare_cache(options.cache_options());
  });
  std::print(R"({{"seconds": {}, "opening_seconds": {}, "tokens": {}, "digest": {}}})", seconds,
             tally.opening_seconds, tally.tokens, tally.digest);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
