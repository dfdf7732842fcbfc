// Implements ObjectClient for Google Cloud Storage, with Arrow's GcsFileSystem.
#include <arrow/filesystem/gcsfs.h>
#include <arrow/util/io_util.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include "arrow_objects.h"

namespace dcp::objects {
namespace {

using arrow::Result;
using arrow::Status;
using Kind = Reply::Kind;
using OpenFile = std::shared_ptr<arrow::io::RandomAccessFile>;

// Google's library always retries for some time. A read should return soon, so that it can be cancelled.
constexpr double kReadRetrySeconds = 0.2;
constexpr std::size_t kMaxOpenObjects = 16'384;

// Arrow keeps the kind of most of Google's errors only in the text of its status.
Reply reply_of(const Status& status) {
  if (status.ok()) return {};
  std::string cause = status.message().substr(0, status.message().find(" error_info="));
  constexpr std::string_view kWrapper = "google::cloud::Status(";
  if (cause.starts_with(kWrapper)) cause.erase(0, kWrapper.size());
  const int error_number = arrow::internal::ErrnoFromStatus(status);
  if (error_number == ENOENT) return {Kind::kMissing, cause};
  if (error_number == EACCES) return {Kind::kDenied, cause};
  for (const int code : {6, 7}) {
    if (cause.contains("CURL error [" + std::to_string(code) + "]")) return {Kind::kUnreachable, cause};
  }
  for (const char* code :
       {"UNAVAILABLE", "DEADLINE_EXCEEDED", "INTERNAL", "RESOURCE_EXHAUSTED", "DATA_LOSS"}) {
    if (cause.starts_with(code)) return {Kind::kTransient, cause};
  }
  return {Kind::kPermanent, cause};
}

Status read_gs_info(arrow::io::RandomAccessFile& file, ObjectInfo& info) {
  return read_info(file, "generation", "timeCreated", info);
}

// Opening an object takes three requests, so the objects that are being read stay open. An open file reads
// only the version that it was opened on.
class OpenObjects {
 public:
  Result<OpenFile> open(arrow::fs::FileSystem& files, const std::string& path) {
    const std::shared_ptr<Entry> entry = entry_of(path);
    const std::lock_guard opening(entry->opening);
    if (entry->file) return entry->file;
    ARROW_ASSIGN_OR_RAISE(const OpenFile file, files.OpenInputFile(path));
    ObjectInfo info;
    ARROW_RETURN_NOT_OK(read_gs_info(*file, info));
    // A file's first use starts a download of the whole object, without a lock, and hides the cause if that
    // fails. Seeking does so now, and then cancels that download for one of a single byte.
    if (!file->Seek(std::max<std::int64_t>(static_cast<std::int64_t>(info.size_bytes) - 1, 0)).ok())
      return Status::IOError("UNAVAILABLE: the download did not start");
    const std::lock_guard lock(mutex_);
    entry->version = info.version;
    return entry->file = file;
  }

  // Whoever has seen `version` must never be given an older file, not even one that is still being opened.
  void forget_unless(const std::string& path, const std::string& version) {
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(path); found != entries_.end() && found->second->version != version)
      entries_.erase(found);
  }

 private:
  struct Entry {
    std::mutex opening;  // It guards the file.
    OpenFile file;
    std::optional<std::string> version;  // The map's mutex guards it.
  };

  std::shared_ptr<Entry> entry_of(const std::string& path) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() > kMaxOpenObjects) entries_.clear();
    std::shared_ptr<Entry>& entry = entries_[path];
    if (!entry) entry = std::make_shared<Entry>();
    return entry;
  }

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

class GsClient final : public ObjectClient {
 public:
  Status connect(const Timeouts& timeouts) {
    // Google's library takes the emulator's address from this variable. An emulator must get no credentials.
    arrow::fs::GcsOptions options = std::getenv("CLOUD_STORAGE_EMULATOR_ENDPOINT") == nullptr
                                        ? arrow::fs::GcsOptions::Defaults()
                                        : arrow::fs::GcsOptions::Anonymous();
    options.retry_limit_seconds = kReadRetrySeconds;
    ARROW_ASSIGN_OR_RAISE(files_, arrow::fs::GcsFileSystem::Make(options));
    options.retry_limit_seconds = timeouts.retry_seconds;
    return arrow::fs::GcsFileSystem::Make(options).Value(&uploads_);
  }

  Reply head(const std::string& path, ObjectInfo& info) override {
    const Result<OpenFile> file = files_->OpenInputFile(path);
    const Status status = file.ok() ? read_gs_info(**file, info) : file.status();
    if (status.ok()) open_objects_.forget_unless(path, info.version);
    return reply_of(status);
  }

  Reply get(const std::string& path, std::uint64_t /*object_bytes*/, std::uint64_t offset_bytes,
            std::span<std::byte> out) override {
    const Result<OpenFile> file = open_objects_.open(*files_, path);
    if (!file.ok()) return reply_of(file.status());
    const Result<std::int64_t> count =
        (*file)->ReadAt(static_cast<std::int64_t>(offset_bytes), std::ssize(out), out.data());
    if (!count.ok() || *count == std::ssize(out)) return reply_of(count.status());
    return {Kind::kTransient, "the reply was shorter than the range"};
  }

  Reply put(const std::string& path, std::uint64_t size_bytes, const Content& content) override {
    const auto stream = uploads_->OpenOutputStream(path);
    if (!stream.ok()) return reply_of(stream.status());
    const Status status = upload(**stream, size_bytes, content);
    if (!status.ok() && !(*stream)->closed()) abandon(*stream);  // Abort() would publish the object too.
    return reply_of(status);
  }

  Reply remove(const std::string& path) override { return reply_of(files_->DeleteFile(path)); }

  // GetFileInfo() of one path takes a failed listing for an answer.
  Reply find_directory(const std::string& path) override {
    std::vector<ListedName> names;
    const Reply reply = list(path, names);
    return reply.kind == Kind::kOk && names.empty() ? Reply{Kind::kMissing} : reply;
  }

  // Arrow's listing of one level leaves out every folder that has no marker object, which is nearly all of
  // them. So this lists all levels, and finds the folders in the keys.
  Reply list(const std::string& path, std::vector<ListedName>& names) override {
    arrow::fs::FileSelector selector;
    selector.base_dir = path;
    selector.allow_not_found = true;
    selector.recursive = true;
    selector.max_recursion = 1024;  // No key is longer. Arrow's default overflows when it adds to it.
    const Result<std::vector<arrow::fs::FileInfo>> infos = files_->GetFileInfo(selector);
    if (!infos.ok()) return reply_of(infos.status());
    std::set<std::string> folders;
    for (const arrow::fs::FileInfo& info : *infos) {
      const std::size_t end = info.path().find('/', path.size() + 1);
      if (end == std::string::npos && !info.IsDirectory()) {
        names.push_back({info.path(), false});
      } else {
        folders.insert(info.path().substr(0, end));
      }
    }
    for (const std::string& folder : folders) names.push_back({folder, true});
    return {};
  }

  Reply remove_tree(const std::string& path) override {
    return reply_of(files_->DeleteDirContents(path, true));
  }

 private:
  std::shared_ptr<arrow::fs::FileSystem> files_;
  std::shared_ptr<arrow::fs::FileSystem> uploads_;
  OpenObjects open_objects_;
};

class GsModule final : public ObjectModule {
 public:
  Reply connect(const std::string& /*bucket*/, const Timeouts& timeouts,
                std::unique_ptr<ObjectClient>& client) override {
    auto made = std::make_unique<GsClient>();
    const Status status = made->connect(timeouts);
    if (status.ok()) client = std::move(made);
    return reply_of(status);
  }

  void shut_down() override {}
};

}  // namespace
}  // namespace dcp::objects

dcp::objects::ObjectModule* dcp_object_module_1() {
  static dcp::objects::GsModule module;
  return &module;
}
