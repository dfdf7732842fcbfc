// Ranks as threads of one process.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "dcp/error.h"
#include "dcp/host_group.h"

namespace dcp::test {

class ThreadGroup : public HostGroup {
 public:
  struct Post {
    std::mutex mutex;
    std::condition_variable changed;
    std::map<std::pair<int, int>, std::deque<std::vector<std::byte>>> boxes;  // From and to.
    std::vector<bool> gone;
  };

  ThreadGroup(Post& post, int rank) : post_(post), rank_(rank), size_(static_cast<int>(post.gone.size())) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) override {
    for (int peer = 0; peer < size_; ++peer) send(peer, mine);
    for (int peer = 0; peer < size_; ++peer) receive(peer, all.subspan(peer * mine.size(), mine.size()));
  }

  void all_to_all(std::span<const std::byte> outgoing, std::span<const std::uint64_t> outgoing_bytes,
                  std::span<std::byte> incoming, std::span<const std::uint64_t> incoming_bytes) override {
    for (int peer = 0; peer < size_; outgoing = outgoing.subspan(outgoing_bytes[peer++]))
      send(peer, outgoing.first(outgoing_bytes[peer]));
    for (int peer = 0; peer < size_; incoming = incoming.subspan(incoming_bytes[peer++]))
      receive(peer, incoming.first(incoming_bytes[peer]));
  }

 private:
  void send(int peer, std::span<const std::byte> bytes) {
    const std::lock_guard lock(post_.mutex);
    post_.boxes[{rank_, peer}].emplace_back(bytes.begin(), bytes.end());
    post_.changed.notify_all();
  }

  void receive(int peer, std::span<std::byte> bytes) {
    std::unique_lock lock(post_.mutex);
    auto& box = post_.boxes[{peer, rank_}];
    post_.changed.wait(lock, [&] { return !box.empty() || post_.gone[peer]; });
    if (box.empty() || box.front().size() != bytes.size()) throw Error("the peer is gone, or out of step");
    std::ranges::copy(box.front(), bytes.begin());
    box.pop_front();
  }

  Post& post_;
  const int rank_;
  const int size_;
};

inline void on_ranks(int size, const std::function<void(const std::shared_ptr<HostGroup>&)>& run) {
  ThreadGroup::Post post;
  post.gone.resize(size);
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back([&, rank] {
      EXPECT_NO_THROW(run(std::make_shared<ThreadGroup>(post, rank))) << "on rank " << rank;
      const std::lock_guard lock(post.mutex);
      post.gone[rank] = true;
      post.changed.notify_all();
    });
  }
}

}  // namespace dcp::test
