// HostGroup has the two collectives that rerouting needs in host memory. Implement it with MPI, gloo or a
// similar library. The Python package implements it with torch.distributed.
//
// Every rank makes the same calls in the same order, from one thread at a time. A call blocks until it is
// done. It must throw if a peer has died or does not arrive in time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace dcp {

class HostGroup {
 public:
  virtual ~HostGroup() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // `mine` has the same size on every rank. `all` receives every rank's bytes, in rank order.
  virtual void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) = 0;
  // Both buffers hold one part for each rank, in rank order, and a part may be empty. Only
  // Route::kSendReceive without a device transport calls this method.
  virtual void all_to_all(std::span<const std::byte> outgoing, std::span<const std::uint64_t> outgoing_bytes,
                          std::span<std::byte> incoming, std::span<const std::uint64_t> incoming_bytes) = 0;
};

}  // namespace dcp
