// A consumer's stream, and ways to read the device through it. The same tests run on a GPU and on the
// simulated runtime.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "cuda/runtime.h"
#include "dcp/gpu.h"
#include "support/cpp/batch_values.h"

namespace dcp::test {

using gpu::check;

class Consumer {
 public:
  Consumer() {
    check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, 0), "testing");
    // Only a copy to pinned memory is asynchronous.
    check(cudaHostAlloc(&pinned_, kPinnedBytes, cudaHostAllocDefault), "testing");
  }
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer() {
    cudaStreamSynchronize(stream_);
    cudaFreeHost(pinned_);
    cudaStreamDestroy(stream_);
  }

  cudaStream_t stream() const { return stream_; }

  // Holds the stream up, as a model's work would.
  void stall() const {
    const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(200)); };
    check(cudaLaunchHostFunc(stream_, sleep, nullptr), "testing");
  }

  // Room on the host that stays until wait().
  template <typename T>
  std::span<T> pinned(std::size_t count) {
    const std::size_t start = std::exchange(used_, used_ + (count * sizeof(T) + 15) / 16 * 16);
    if (used_ > kPinnedBytes) throw std::bad_alloc();
    return {reinterpret_cast<T*>(static_cast<std::byte*>(pinned_) + start), count};
  }

  // These enqueue copies, whose results are there after wait().
  template <typename T>
  std::span<T> fetch(std::span<T> on_device) {
    const std::span<T> copy = pinned<T>(on_device.size());
    if (!copy.empty())
      check(cudaMemcpyAsync(copy.data(), on_device.data(), copy.size_bytes(), cudaMemcpyDefault, stream_),
            "testing");
    return copy;
  }

  void fetch(Batch batch) {
    EXPECT_TRUE(batch.device.has_value());
    batch.tokens = fetch(batch.tokens);
    batch.labels = fetch(batch.labels);
    batch.loss_mask = fetch(batch.loss_mask);
    batch.position_ids = fetch(batch.position_ids);
    batch.padding_mask = fetch(batch.padding_mask);
    batch.device_cu_seqlens = fetch(batch.device_cu_seqlens);
    batch.device_cu_seqlens_padded = fetch(batch.device_cu_seqlens_padded);
    batch.memory.reset();  // Before the stream has read it.
    fetched_.push_back(std::move(batch));
  }

  std::vector<BatchValues> wait() {
    check(cudaStreamSynchronize(stream_), "testing");
    for (const Batch& batch : fetched_) {
      EXPECT_TRUE(std::ranges::equal(batch.device_cu_seqlens, batch.cu_seqlens));
      EXPECT_TRUE(std::ranges::equal(batch.device_cu_seqlens_padded, batch.cu_seqlens_padded));
    }
    used_ = 0;
    return values_of(std::exchange(fetched_, {}));
  }

 private:
  static constexpr std::size_t kPinnedBytes = 64 << 20;

  cudaStream_t stream_ = nullptr;
  void* pinned_ = nullptr;
  std::size_t used_ = 0;
  std::vector<Batch> fetched_;
};

class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) GTEST_SKIP() << "There is no GPU";
  }
};

}  // namespace dcp::test
