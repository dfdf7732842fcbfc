// The interface of the modules that hold Apache Arrow's clients of object stores. Each method makes one
// attempt, and returns how it ended instead of throwing. A path is a bucket and a key, as in
// "bucket/web.bin".
//
// Thread safety: all methods may run concurrently.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace dcp::objects {

struct Reply {
  enum class Kind {
    kOk,
    kMissing,
    kDenied,
    kUnreachable,  // No connection could be made.
    kTransient,    // Another attempt may succeed.
    kPermanent,
  };

  Kind kind = Kind::kOk;
  std::string cause{};
};

struct ObjectInfo {
  std::uint64_t size_bytes = 0;
  std::string version;  // It changes when the object is replaced.
  std::int64_t modified_seconds = 0;
};

struct ListedName {
  std::string path;
  bool is_directory = false;
};

struct Timeouts {
  double stall_seconds = 0;  // How long one request may go without any progress.
  double retry_seconds = 0;  // How long to retry one part of an upload, which only the client can do.
};

class ObjectClient {
 public:
  // Fills `out` with an upload's content from `offset_bytes` on. Returning false abandons the upload.
  using Content = std::function<bool(std::uint64_t offset_bytes, std::span<std::byte> out)>;

  virtual ~ObjectClient() = default;

  virtual Reply head(const std::string& path, ObjectInfo& info) = 0;
  // The range must lie within the object's `object_bytes`. kOk means that all of `out` was filled.
  virtual Reply get(const std::string& path, std::uint64_t object_bytes, std::uint64_t offset_bytes,
                    std::span<std::byte> out) = 0;
  // The object appears whole or not at all.
  virtual Reply put(const std::string& path, std::uint64_t size_bytes, const Content& content) = 0;
  virtual Reply remove(const std::string& path) = 0;
  // Returns kOk if some key starts with the path and a slash, and kMissing if none does.
  virtual Reply find_directory(const std::string& path) = 0;
  virtual Reply list(const std::string& path, std::vector<ListedName>& names) = 0;
  virtual Reply remove_tree(const std::string& path) = 0;
};

class ObjectModule {
 public:
  virtual Reply connect(const std::string& bucket, const Timeouts& timeouts,
                        std::unique_ptr<ObjectClient>& client) = 0;
  // Call it when the process exits, once no request is in flight.
  virtual void shut_down() = 0;

 protected:
  ~ObjectModule() = default;
};

}  // namespace dcp::objects

// The number in the name changes with the interface.
extern "C" [[gnu::visibility("default")]] dcp::objects::ObjectModule* dcp_object_module_1();
