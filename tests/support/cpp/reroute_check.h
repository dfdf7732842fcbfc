// Reroutes a random job's samples, and expects what its loaders read directly.
#pragma once

#include "support/cpp/batch_values.h"
#include "support/cpp/random_job.h"
#include "support/cpp/thread_ranks.h"

namespace dcp::test {

using Connect = std::function<std::shared_ptr<DeviceTransport>(HostGroup&)>;
using ReadStep = std::function<std::vector<BatchValues>(Rerouter&, Rerouter::PreparedStep)>;

inline void expect_direct_batches(unsigned seed, int dp, int cp, const Connect& connect,
                                  const ReadStep& read) {
  RandomJob job(seed);
  job.choose_packs(dp, cp, job.one_in(3) ? Scheduler::kDpBalanced : Scheduler::kDefaultDynamicCp);
  const std::vector steps = {HeldSamples(job.options, 0, job), HeldSamples(job.options, 1, job)};
  std::vector<BatchReader> direct;
  for (job.options.rank = 0; job.options.rank < dp * cp; ++job.options.rank) direct.emplace_back(job.options);
  on_ranks(dp * cp, [&](const std::shared_ptr<HostGroup>& group) {
    const int rank = group->rank();
    for (const Route route : {Route::kAllGather, Route::kSendReceive}) {
      Rerouter rerouter({job.options.packing().value_or(PackingOptions()), job.options.fixed_shape_sequences,
                         route, connect(*group), job.options.whole_rows},
                        group);
      const std::vector prepared = {rerouter.prepare(steps[0].of(rank)), rerouter.prepare(steps[1].of(rank))};
      for (const int step : {0, 1}) {
        EXPECT_EQ(read(rerouter, prepared[step]), values_of(direct[rank].read_step(step)))
            << "seed " << seed << ", rank " << rank << ", route " << static_cast<int>(route);
      }
    }
  });
}

}  // namespace dcp::test
