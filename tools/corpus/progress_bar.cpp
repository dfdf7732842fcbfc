#include "corpus/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <format>

#include "common/units.h"

namespace dcp::tools {
namespace {

using namespace std::chrono_literals;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(bool owns_terminal) : redraws_(owns_terminal && ::isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() { erase(); }

void ProgressBar::erase() const {
  if (redraws_ && shown_ != start_) std::fputs(kEraseLine, stderr);
}

void ProgressBar::update(std::uint64_t done_bytes, std::uint64_t total_bytes, std::uint64_t resumed_bytes) {
  const Clock::time_point now = Clock::now();
  // A log gets its lines ever more rarely.
  const auto pause = redraws_ ? 100ms : std::clamp<Clock::duration>(shown_ - start_, 2s, 60s);
  if (now - shown_ < pause || done_bytes == resumed_bytes) return;
  shown_ = now;

  const auto done = static_cast<double>(done_bytes);
  const auto total = static_cast<double>(total_bytes);
  const double rate =
      (done - static_cast<double>(resumed_bytes)) / std::chrono::duration<double>(now - start_).count();
  std::string line = std::format("{}, {}/s", format_bytes(done), format_bytes(rate));
  if (total_bytes != 0) {
    constexpr int kWidth = 20;
    const double share = std::min(1.0, done / total);
    line = std::format("[{:<{}}] {:3.0f}% {} of {}, {}/s, {} left",
                       std::string(static_cast<int>(share * kWidth), '#'), kWidth, 100 * share,
                       format_bytes(done), format_bytes(total), format_bytes(rate),
                       format_duration((1 - share) * total / rate));
  }
  std::fputs((redraws_ ? kEraseLine + line : line + "\n").c_str(), stderr);
}

}  // namespace dcp::tools
