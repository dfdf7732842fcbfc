#include "storage/object_storage.h"

#include "dcp/internal/objects/object_cache.h"
#include "storage/objects/local_copy.h"
#include "storage/objects/object_file.h"
#include "storage/objects/requests.h"

namespace dcp {
namespace {

class ObjectStorage final : public Storage {
 public:
  std::unique_ptr<FileHandle> open(const std::string& url, OpenMode mode) override {
    if (mode == OpenMode::kCreate || mode == OpenMode::kOpenForUpdate)
      objects::refuse_on_objects(url, "create");
    const std::optional<FileStatus> status = objects::head_object(url);
    if (!status && mode == OpenMode::kOpenIfExists) return nullptr;
    if (!status) throw StorageError(url, "open", std::make_error_code(std::errc::no_such_file_or_directory));
    const std::shared_ptr<const ObjectCache> cache = ObjectCache::find(url);
    if (cache && cache->copied_urls.contains(url))
      return objects::open_local_copy({url, *status}, ObjectCache::local_path(cache->directory, url));
    return std::make_unique<objects::ObjectFile>(
        objects::PinnedObject{url, *status, cache ? cache->blocks : nullptr});
  }

  std::optional<FileStatus> file_status(const std::string& url) override { return objects::head_object(url); }

  // An object has no other name than its URL.
  std::optional<std::string> file_id(const std::string& url) override { return url; }
  std::string canonical_path(const std::string& url) override { return url; }

  bool changed_since(const std::string& url, std::chrono::system_clock::time_point time) override {
    const std::optional<FileStatus> status = file_status(url);
    return !status || std::chrono::nanoseconds(status->modified_ns) >=
                          std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
  }

  void write_file_atomically(const std::string& url, std::uint64_t size_bytes,
                             const ContentReader& read_content) override {
    objects::put_object(url, size_bytes, read_content);
  }
  void rename_file(const std::string&, const std::string& to) override {
    objects::refuse_on_objects(to, "rename");
  }
  void link_file(const std::string&, const std::string& url) override {
    objects::refuse_on_objects(url, "link");
  }
  bool remove_file(const std::string& url) override { return objects::remove_object(url); }

  bool is_directory(const std::string& url) override { return objects::has_directory(url); }

  std::vector<std::string> list_directory(const std::string& url) override {
    std::vector<std::string> names;
    for (objects::ListedName& name : objects::list_names(url)) names.push_back(std::move(name.path));
    return names;
  }

  void remove_tree(const std::string& url) override {
    if (!remove_file(url)) objects::remove_directory(url);
  }

  // A folder exists for as long as some key starts with its name, and every change is durable and seen at
  // once.
  void create_directories(const std::string&) override {}
  void refresh_directory(const std::string&) override {}
  void sync_directory(const std::string&) override {}
  void remove_directory_if_empty(const std::string&) override {}
};

}  // namespace

// It is never destroyed, since other threads may still read while the process exits.
Storage& object_storage() {
  static Storage* const storage = new ObjectStorage;
  return *storage;
}

}  // namespace dcp
