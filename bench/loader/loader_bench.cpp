// Times dcp::Loader over a whole job, for loader_suite.py. Takes dcp-batches' data flags.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <chrono>

#include "tools/training/job_flags.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a wrongly declared flag throws.
  dcp::tools::Command command("bench-loader", "Times the loader.");
  std::uint64_t most_tokens = UINT64_MAX;
  command.flags().add_option("--stop-after-tokens", most_tokens);
  dcp::tools::JobFlags job(command);
  return command.run(argc, argv, [&] {
    using Clock = std::chrono::steady_clock;
    dcp::Loader loader(job.options());
    const Clock::time_point start = Clock::now();
    std::uint64_t tokens = 0;
    std::int64_t check = 0;  // The suite compares it with the peer's.
    while (const std::optional<dcp::Batch> batch = loader.next_batch()) {
      tokens += batch->tokens.size();
      check += batch->tokens.front() + batch->labels.back() + batch->position_ids.back() +
               static_cast<std::int64_t>(batch->loss_mask.back());
      if (tokens >= most_tokens) break;
    }
    const std::chrono::duration<double> seconds = Clock::now() - start;
    fmt::print("{{\"tokens\": {}, \"seconds\": {}, \"check\": {}}}\n", tokens, seconds.count(), check);
  });
}
