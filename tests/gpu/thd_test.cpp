// The THD kernel equals the host's functions.
#include <random>

#include "gpu/gpu_fixture.h"

namespace dcp::test {
namespace {

class Thd : public GpuTest {
 protected:
  template <typename T>
  std::span<T> upload(Consumer& consumer, const std::vector<T>& values) {
    void* data = nullptr;
    const std::span<T> staged = consumer.pinned<T>(values.size());
    std::ranges::copy(values, staged.begin());
    check(cudaMallocAsync(&data, staged.size_bytes() + 1, consumer.stream()), "testing");
    check(cudaMemcpyAsync(data, staged.data(), staged.size_bytes(), cudaMemcpyDefault, consumer.stream()),
          "testing");
    uploaded_.push_back(data);
    return {static_cast<T*>(data), values.size()};
  }

  std::vector<void*> uploaded_;
};

TEST_F(Thd, IndicesAndPartsEqualTheHosts) {
  Consumer consumer;
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    const int cp_size = 1 + static_cast<int>(random() % 6);
    std::vector<std::int32_t> offsets = {0};
    for (unsigned left = 1 + random() % (round % 10 == 0 ? 3000 : 20); left > 0; --left)
      offsets.push_back(offsets.back() + static_cast<int>(random() % (round % 10 == 0 ? 2 : 100)) *
                                             (cp_size == 1 ? 1 : 2 * cp_size));
    const ThdSplit on_host{offsets, offsets.back(), cp_size, static_cast<int>(random() % cp_size)};
    ThdSplit on_device = on_host;
    on_device.cu_seqlens = upload(consumer, offsets);

    std::vector<std::int32_t> indices(offsets.back() / cp_size);
    const std::span found = upload(consumer, indices);
    thd_partitioned_indices(on_host, indices.data());
    gpu::thd_partitioned_indices(on_device, found.data(), 0, consumer.stream());

    // More tensors than one launch takes, with every width of unit.
    std::vector<std::vector<std::uint8_t>> expected;
    std::vector<ThdTensor> tensors;
    for (const std::int64_t token_bytes : {8, 8, 4, 1, 2, 3, 16, 24, 32, 0}) {
      const std::int64_t outer = 1 + static_cast<int>(random() % 2);
      std::vector<std::uint8_t> whole(outer * offsets.back() * token_bytes);
      for (std::size_t i = 0; i < whole.size(); ++i)
        whole[i] = static_cast<std::uint8_t>(i * 2654435761U >> 13);
      std::vector<std::uint8_t>& part = expected.emplace_back(whole.size() / cp_size);
      tensors.push_back({upload(consumer, whole).data(), upload(consumer, part).data(), token_bytes, outer});
      const ThdTensor tensor{whole.data(), part.data(), token_bytes, outer};
      thd_partition(on_host, {&tensor, 1});
    }
    gpu::thd_partition(on_device, tensors, 0, consumer.stream());

    const std::span fetched = consumer.fetch(found);
    std::vector<std::span<std::uint8_t>> parts(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i)
      parts[i] = consumer.fetch(std::span(static_cast<std::uint8_t*>(tensors[i].part), expected[i].size()));
    for (void* data : std::exchange(uploaded_, {})) check(cudaFreeAsync(data, consumer.stream()), "testing");
    consumer.wait();
    EXPECT_TRUE(std::ranges::equal(fetched, indices)) << round;
    for (std::size_t i = 0; i < parts.size(); ++i)
      EXPECT_TRUE(std::ranges::equal(parts[i], expected[i])) << round << ", " << i;
  }
}

}  // namespace
}  // namespace dcp::test
