// A Rerouter packs samples that only one rank holds (see docs/guides/rerouting.md). Its batches equal those
// of a Loader that could read rank 0's samples, then rank 1's, and so on.
//
// Every rank must make every call. An invalid sample, differing settings or an impossible plan throws the
// same error on every rank, and you can continue with the next step. After the transport fails, every later
// call throws.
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

// If `labels` is empty, the n tokens are a whole document. It has n - 1 inputs, each labelled with the next
// token, and `loss_mask` marks the tokens that the model should predict. If `labels` is given, each of the
// four spans has one entry for each input.
struct Sample {
  std::span<const std::int64_t> tokens;
  std::span<const std::int64_t> labels = {};
  std::span<const float> loss_mask = {};            // If empty, it is 1, or 0 where the label is -100.
  std::span<const std::int64_t> position_ids = {};  // If empty, positions count from 0.
  // The least room that the sample takes in a pack, if that exceeds its inputs.
  std::int64_t padded_seq_len = 0;
};

enum class Route {
  kAllGather,    // Every rank gets every token. NCCL needs no buffers for each peer.
  kSendReceive,  // Each rank gets only its slices.
};

namespace parallel {
struct ExchangePlan;
}

// A DeviceTransport moves tokens between devices and makes the batches there. To get one, call
// dcp::gpu::connect_nccl().
class DeviceTransport {
 public:
  virtual ~DeviceTransport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::vector<Batch> deliver(parallel::ExchangePlan& exchange_plan, Stream stream) = 0;
};

struct RerouteOptions {
  PackingOptions packing;  // Rank dp_rank * cp + cp_rank of the plan is that same rank of the HostGroup.
  std::optional<std::int64_t> fixed_shape_sequences = {};
  Route route = Route::kAllGather;
  // If null, tokens travel over the HostGroup, and the batches are in host memory.
  std::shared_ptr<DeviceTransport> transport = {};
  bool whole_rows = false;  // Each rank of a group gets the whole pack, for a framework that slices it.
};

// Counts this rank's bytes of tokens in the steps prepared so far, including those that it sends to itself.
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
    bool empty() const { return !shipment_ && batches_.empty(); }  // True if no rank had a sample.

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

  // Does all of a step's work on the host. You may call it ahead of time, on another thread. `samples` is
  // copied, and may be empty.
  PreparedStep prepare(std::span<const Sample> samples);
  // Call this instead of prepare() if this rank could not get its samples. It throws on every rank.
  void fail(const std::string& reason);
  // Returns this rank's micro-batches, or none for an empty step. In Batch::samples, `source` is the rank
  // that held the sample. With a device transport, call this from the training thread between steps, in the
  // same order as prepare().
  std::vector<Batch> deliver(PreparedStep step, Stream stream = nullptr);

  RerouteStats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
