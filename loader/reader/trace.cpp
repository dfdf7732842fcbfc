#include "reader/trace.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <format>
#include <map>

#include "dcp/error.h"

namespace dcp::batch {
namespace {

constexpr std::size_t kMaxHeldBytes = 16 << 10;

}  // namespace

std::shared_ptr<Trace> Trace::from_environment(int rank, int world_size) {
  const char* named = std::getenv("DCP_TRACE");
  if (named == nullptr || *named == 0) return nullptr;
  std::filesystem::path path = named;
  if (world_size > 1) path.replace_extension(std::format("rank{}{}", rank, path.extension().string()));
  // A file stays open for the life of the process, so that a later loader adds to it.
  static std::mutex mutex;
  // The map is never destroyed, since another thread may open a loader while the process exits.
  static auto& traces = *new std::map<std::string, std::shared_ptr<Trace>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Trace>& trace = traces[path];
  if (!trace) trace = std::make_shared<Trace>(path, rank);
  return trace;
}

Trace::Trace(const std::string& path, int rank)
    : rank_(rank),
      held_(std::format(R"([{{"name":"process_name","ph":"M","pid":{0},"args":{{"name":"dcp rank {0}"}}}})",
                        rank)) {
  // Only an earlier trace is replaced: the variable might name any file.
  if (const std::optional<FileStatus> old = file_status(path)) {
    std::string start(std::min<std::uint64_t>(old->size_bytes, held_.find("\"ph\"")), '\0');
    if (old->is_regular) File::open(path).read_at(0, std::as_writable_bytes(std::span(start)));
    if (!old->is_regular || !held_.starts_with(start))
      throw Error(path + ": DCP_TRACE names a file that is not a trace. Name another");
    remove_file(path);
  }
  file_ = File::create(path);
  write_held();
}

void Trace::add(std::string_view name, std::string_view split, std::int64_t step, Clock::time_point start) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const std::string event = std::format(
      ",\n"
      R"({{"name":"{}","cat":"{}","ph":"X","pid":{},"tid":{},"ts":{:.1f},"dur":{:.1f},"args":{{"step":{}}}}})",
      name, split, rank_, ::gettid(), Microseconds(start.time_since_epoch()).count(),
      Microseconds(Clock::now() - start).count(), step);
  const std::lock_guard lock(mutex_);
  held_ += event;
  if (held_.size() > kMaxHeldBytes) write_held();
}

void Trace::flush() noexcept {
  const std::lock_guard lock(mutex_);
  write_held();
}

void Trace::write_held() noexcept {
  try {
    const std::size_t size = held_.size();
    if (!failed_) file_.write_at(written_bytes_, std::as_bytes(std::span(held_ += "]\n")));
    written_bytes_ += size;
  } catch (const std::exception&) {
    failed_ = true;
  }
  held_.clear();
}

}  // namespace dcp::batch
