#include "dcp/internal/thread_team.h"

#include <pthread.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <algorithm>
#include <deque>
#include <semaphore>
#include <utility>

#include "dcp/internal/thread_budget.h"

namespace dcp {
namespace {

// What oneTBB counts on. The default follows `ulimit -s`, and is only 2 MB where that is unlimited.
constexpr std::size_t kStackBytes = 4 << 20;

thread_local bool is_in_team = false;

}  // namespace

// A thread that runs an arena's tasks, or sleeps, while it waits for a task of its own that never runs.
class ThreadTeam::Helper {
 public:
  Helper() {
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, kStackBytes);
    has_thread_ = ::pthread_create(&thread_, &attributes, serve, this) == 0;
    ::pthread_attr_destroy(&attributes);
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    dismiss();
    if (has_thread_) ::pthread_join(thread_, nullptr);
  }

  bool has_thread() const { return has_thread_; }

  void enter(tbb::task_arena& arena) {
    never_run_ = group_.defer([] {});
    arena_ = &arena;
    decided_.release();
  }

  void dismiss() {
    never_run_ = {};
    decided_.release();
  }

 private:
  static void* serve(void* self) noexcept try {
    Helper& helper = *static_cast<Helper*>(self);
    helper.decided_.acquire();
    is_in_team = true;
    if (helper.arena_ != nullptr) helper.arena_->execute([&] { helper.group_.wait(); });
    return nullptr;
  } catch (const std::exception&) {
    return nullptr;  // There was no memory to enter the arena, so the other threads do this one's share.
  }

  tbb::task_group group_;
  tbb::task_handle never_run_;
  tbb::task_arena* arena_ = nullptr;
  std::counting_semaphore<> decided_{0};
  pthread_t thread_{};
  bool has_thread_ = false;
};

struct ThreadTeam::Impl {
  tbb::task_arena arena;
  std::deque<Helper> helpers;
};

ThreadTeam::ThreadTeam(int threads, int spare) : impl_(std::make_unique<Impl>()) {
  std::deque<Helper>& helpers = impl_->helpers;
  int kept = affordable_threads(std::max(threads, 1) - 1);
  // The only way to learn whether there is room for the spare threads is to start them.
  for (int started = 0; kept > 0 && started < kept + spare; ++started) {
    if (helpers.emplace_back().has_thread()) continue;
    kept = std::min(kept, started / 4);  // The limit is shared with other threads, and with other processes.
    break;
  }
  while (std::ssize(helpers) > kept) helpers.pop_back();
  impl_->arena.initialize(size(), /*reserved_for_masters=*/size());
  for (Helper& helper : helpers) helper.enter(impl_->arena);
}

// All are dismissed before any is joined, so that they end side by side.
ThreadTeam::~ThreadTeam() { std::ranges::for_each(impl_->helpers, &Helper::dismiss); }

int ThreadTeam::size() const { return static_cast<int>(impl_->helpers.size()) + 1; }

void ThreadTeam::run(const std::function<void()>& work) {
  const auto restore = [before = std::exchange(is_in_team, true)](bool* flag) { *flag = before; };
  const std::unique_ptr<bool, decltype(restore)> membership(&is_in_team, restore);
  impl_->arena.execute(work);
}

bool ThreadTeam::has_this_thread() { return is_in_team; }

}  // namespace dcp
