// Packs samples that only one rank holds (see docs/rerouting.md). The batches equal those of a Loader that
// could read rank 0's samples, then rank 1's, and so on.
//
// Every call is collective. Wrong samples, different settings or an impossible plan give the same error on
// every rank, and the next step may follow. After a failure of the transport, every later call throws.
//
// Thread safety: one thread at a time may prepare, and one at a time may deliver.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dcp/device.h"
#include "dcp/host_group.h"
#include "dcp/packing.h"

namespace dcp {

// Without `labels`, n tokens are a whole document: n - 1 inputs, each labelled with the next, and `loss_mask`
// says of each token whether it is learnt. With them, all four have an entry for each input.
struct Sample {
  std::span<const std::int64_t> tokens;
  std::span<const std::int64_t> labels = {};
  std::span<const float> loss_mask = {};            // Default: 1, but 0 where the label is -100.
  std::span<const std::int64_t> position_ids = {};  // Default: from 0.
  std::int64_t padded_seq_len = 0;  // If more than its inputs, the least room that it takes in a pack.
};

enum class Route {
  kAllGather,    // Every rank gets every token. NCCL needs no buffers for each peer.
  kSendReceive,  // Each rank gets only its slices.
};

namespace parallel {
struct ExchangePlan;
}

// Moves tokens between devices, and makes batches there. dcp::gpu::connect_nccl() gives one.
class DeviceTransport {
 public:
  virtual ~DeviceTransport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::vector<Batch> deliver(parallel::ExchangePlan& exchange_plan, Stream stream) = 0;
};

struct RerouteOptions {
  PackingOptions packing;  // Its rank dp_rank * cp + cp_rank is the group's.
  std::optional<std::int64_t> fixed_shape_sequences = {};
  Route route = Route::kAllGather;
  std::shared_ptr<DeviceTransport> transport = {};  // Default: the host group, and batches in host memory.
  bool whole_rows = false;  // Each rank of a group gets the whole pack, for a framework that slices it.
};

// Of this rank's tokens in the steps prepared so far. What it sends to itself counts.
struct RerouteStats {
  std::int64_t steps = 0;
  std::uint64_t sent_bytes = 0;
  std::uint64_t received_bytes = 0;
};

class Rerouter {
 public:
  class PreparedStep {
   public:
    std::int64_t number() const { return number_; }  // Counts the calls of prepare() and fail() from 0.
    bool empty() const { return !shipment_ && batches_.empty(); }  // Whether no rank had a sample.

   private:
    friend class Rerouter;
    std::int64_t number_ = 0;
    std::shared_ptr<parallel::ExchangePlan> shipment_;
    std::vector<Batch> batches_;
  };

  Rerouter(const RerouteOptions& options, std::shared_ptr<HostGroup> group);
  Rerouter(Rerouter&&) noexcept;
  Rerouter& operator=(Rerouter&&) noexcept;
  ~Rerouter();

  // All the work on the host, which may run ahead on another thread. `samples` may be empty, and is copied.
  PreparedStep prepare(std::span<const Sample> samples);
  // In place of prepare(), where this rank could not get its samples. Throws on every rank.
  void fail(const std::string& reason);
  // This rank's micro-batches, of which an empty step has none. In `samples`, a source is the rank that held
  // it. With a transport, call this from the training thread between steps, in the order of prepare().
  std::vector<Batch> deliver(PreparedStep step, Stream stream = nullptr);

  RerouteStats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
