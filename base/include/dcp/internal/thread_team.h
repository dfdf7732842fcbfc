// The threads on which oneTBB runs dcp's parallel work.
//
// oneTBB aborts the process when the system refuses it a worker thread, and its idle workers do not survive a
// fork. So dcp starts the threads itself, in an arena that has no place for oneTBB's, and ends them
// afterwards.
//
// Thread safety: a team belongs to the thread that made it.
#pragma once

#include <functional>
#include <memory>

namespace dcp {

class ThreadTeam {
 public:
  // Has `threads`, counting the caller, or fewer if the system's limits do not allow that many. The limit on
  // threads must also leave room for `spare` more, which the work will start for other purposes.
  explicit ThreadTeam(int threads, int spare = 0);
  ~ThreadTeam();

  int size() const;
  // Runs `work` on the calling thread, and the oneTBB algorithms in it on the whole team.
  void run(const std::function<void()>& work);

  // Whether the calling thread is working for some team.
  static bool has_this_thread();

 private:
  class Helper;
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
