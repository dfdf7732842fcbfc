#include "dcp/internal/objects/object_listing.h"

#include <algorithm>
#include <future>
#include <memory>

#include "storage/objects/request_pool.h"
#include "storage/objects/requests.h"

namespace dcp {

std::vector<ObjectEntry> list_objects(const std::string& url) {
  std::vector<ObjectEntry> entries;
  for (objects::ListedName& name : objects::list_names(url))
    entries.push_back({std::move(name.path), name.is_directory});
  std::ranges::sort(entries, {}, &ObjectEntry::name);
  return entries;
}

std::vector<std::optional<FileStatus>> object_statuses(std::span<const std::string> urls) {
  using Status = std::optional<FileStatus>;
  std::vector<std::future<Status>> answers;
  for (const std::string& url : urls) {
    const auto task = std::make_shared<std::packaged_task<Status()>>([url] { return file_status(url); });
    answers.push_back(task->get_future());
    objects::submit_request([task] { (*task)(); });
  }
  std::vector<Status> statuses;
  statuses.reserve(answers.size());
  for (std::future<Status>& answer : answers) statuses.push_back(answer.get());
  return statuses;
}

}  // namespace dcp
