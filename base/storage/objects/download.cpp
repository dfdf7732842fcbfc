#include "storage/objects/download.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <optional>

#include "dcp/internal/stop_scope.h"
#include "storage/objects/block_cache.h"
#include "storage/objects/per_process.h"
#include "storage/objects/request_pool.h"
#include "storage/objects/requests.h"

namespace dcp::objects {
namespace {

// The headers of one more request and its reply take about this many bytes, so a smaller gap is fetched too.
constexpr std::uint64_t kMaxGapBytes = 1024;
// One connection carries under 100 MB a second, so a longer range is fetched in several requests.
constexpr std::uint64_t kMaxRequestBytes = 4 << 20;

// Lets the downloads of one object that finish at about the same time share one HEAD request.
class SharedHeads {
 public:
  // The answer comes from a request that was sent after this call began.
  std::optional<FileStatus> head(const std::string& url) {
    std::unique_lock lock(mutex_);
    while (const std::shared_ptr<const Round> joined = objects_[url].unsent) {
      changed_.wait(lock, [&] { return joined->is_over; });
      if (joined->has_answer) return joined->status;
    }
    Object& object = objects_[url];
    const auto round = object.unsent = std::make_shared<Round>();
    // Other callers join during this wait. If nobody else is asking, there is nobody to wait for.
    changed_.wait_for(lock, kGatheringTime, [&] { return object.in_flight == 0; });
    object.unsent = nullptr;
    ++object.in_flight;
    lock.unlock();
    std::exception_ptr failure;
    try {
      round->status = head_object(url);
    } catch (...) {
      failure = std::current_exception();  // It may be this caller's cancellation, so the others ask again.
    }
    lock.lock();
    round->has_answer = !failure;
    round->is_over = true;
    if (--object.in_flight == 0 && !object.unsent) objects_.erase(url);
    changed_.notify_all();
    if (failure) std::rethrow_exception(failure);
    return round->status;
  }

 private:
  static constexpr std::chrono::milliseconds kGatheringTime{25};

  struct Round {
    bool is_over = false;
    bool has_answer = false;
    std::optional<FileStatus> status;
  };
  struct Object {
    std::shared_ptr<Round> unsent;
    int in_flight = 0;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Object> objects_;
};

std::vector<ByteRange> joined_ranges(const PinnedObject& object, std::vector<ByteRange> ranges) {
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::vector<ByteRange> joined;
  for (ByteRange range : ranges) {
    if (range.begin == range.end) continue;
    if (object.cache) range = BlockCache::whole_blocks(object, range);
    if (joined.empty() || range.begin > joined.back().end + kMaxGapBytes) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

}  // namespace

// The requests own this too, so that a cancelled one still has its buffer.
struct Download::State {
  struct Buffer {
    ByteRange range;
    std::unique_ptr<std::byte[]> bytes;
  };
  struct Request {
    std::uint64_t offset_bytes = 0;
    std::span<std::byte> out;
    bool was_fetched = false;
  };

  explicit State(PinnedObject pinned) : object(std::move(pinned)) {}

  void run(Request& request) try {
    const StopScope scope(stop.get_token());
    if (!object.cache || !object.cache->load(object, request.offset_bytes, request.out)) {
      get_range(object.url, object.status, request.offset_bytes, request.out);
      request.was_fetched = true;
    }
    if (--unfinished_requests != 0) return;
    if (std::ranges::any_of(requests, &Request::was_fetched))
      check_same_version(object.url, object.status, per_process<SharedHeads>().head(object.url));
    for (const Request& each : requests) {
      if (object.cache && each.was_fetched) object.cache->store(object, each.offset_bytes, each.out);
    }
    finish(nullptr);
  } catch (...) {
    finish(std::current_exception());
    stop.request_stop();
  }

  void finish(const std::exception_ptr& error) {
    const std::lock_guard lock(mutex);
    if (!std::exchange(is_finished, true)) failure = error;
    finished.notify_all();
  }

  const PinnedObject object;
  std::vector<Buffer> buffers;
  std::vector<Request> requests;
  std::atomic<std::size_t> unfinished_requests = 0;
  std::stop_source stop;

  std::mutex mutex;  // It guards the members below.
  std::condition_variable_any finished;
  bool is_finished = false;
  std::exception_ptr failure;
};

Download::Download(PinnedObject object, std::vector<ByteRange> ranges)
    : state_(std::make_shared<State>(std::move(object))) {
  for (const ByteRange range : joined_ranges(state_->object, std::move(ranges))) {
    const State::Buffer& buffer = state_->buffers.emplace_back(
        range, std::make_unique_for_overwrite<std::byte[]>(range.end - range.begin));
    for (std::uint64_t at = range.begin; at < range.end; at += kMaxRequestBytes) {
      state_->requests.push_back(
          {at, {buffer.bytes.get() + (at - range.begin), std::min(kMaxRequestBytes, range.end - at)}});
    }
  }
  state_->unfinished_requests = state_->requests.size();
  state_->is_finished = state_->requests.empty();
  for (State::Request& request : state_->requests)
    submit_request([state = state_, &request] { state->run(request); });
}

Download::~Download() { state_->stop.request_stop(); }

void Download::wait() const {
  std::unique_lock lock(state_->mutex);
  if (!state_->finished.wait(lock, StopScope::token(), [&] { return state_->is_finished; }))
    StopScope::throw_if_stopped();
  if (state_->failure) std::rethrow_exception(state_->failure);
}

std::span<const std::byte> Download::bytes(ByteRange range) const {
  const auto buffer = std::ranges::partition_point(
      state_->buffers, [&](const State::Buffer& each) { return each.range.end < range.end; });
  if (buffer == state_->buffers.end() || buffer->range.begin > range.begin) return {};
  return {buffer->bytes.get() + (range.begin - buffer->range.begin), range.end - range.begin};
}

}  // namespace dcp::objects
