// Implements ObjectClient with Arrow's S3FileSystem.
#include <arrow/filesystem/s3fs.h>
#include <arrow/util/io_util.h>
#include <arrow/util/thread_pool.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "arrow_objects.h"

namespace dcp::objects {
namespace {

using arrow::Result;
using arrow::Status;
using Kind = Reply::Kind;

// Arrow opens as many connections as its thread pool may have threads. It starts a thread only for an upload
// or a listing.
constexpr int kMaxConnections = 320;
// S3 takes at most 10,000 parts.
constexpr std::uint64_t kMaxUploadBytes = 10'000 * kPartBytes;

// Arrow keeps the kind of an AWS error only in the text of its status.
Reply reply_of(const Status& status) {
  if (status.ok()) return {};
  const std::string& message = status.message();
  // The text before this repeats the key, which may hold any words.
  const std::size_t start = message.rfind("AWS Error ");
  const std::string cause = start == std::string::npos ? message : message.substr(start);
  const auto mentions = [&](std::initializer_list<std::string_view> phrases) {
    return start != std::string::npos &&
           std::ranges::any_of(phrases, [&](std::string_view phrase) { return cause.contains(phrase); });
  };
  if (arrow::internal::ErrnoFromStatus(status) == ENOENT ||
      mentions({"RESOURCE_NOT_FOUND", "NO_SUCH_KEY", "NO_SUCH_BUCKET"})) {
    return {Kind::kMissing, cause};
  }
  if (mentions({"ACCESS_DENIED", "INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH", "HTTP status 401"}))
    return {Kind::kDenied, cause};
  if (mentions({"curlCode: 6,", "curlCode: 7,"})) return {Kind::kUnreachable, cause};
  // These mean a malformed endpoint, an untrusted certificate or an unreadable list of authorities.
  if (mentions({"curlCode: 1,", "curlCode: 3,", "curlCode: 60,", "curlCode: 77,"}))
    return {Kind::kPermanent, cause};
  const bool is_transient =
      mentions({"NETWORK_CONNECTION", "SLOW_DOWN", "THROTTLING", "INTERNAL_FAILURE", "SERVICE_UNAVAILABLE",
                "REQUEST_TIMEOUT", "NO_SUCH_UPLOAD", "HTTP status 5", "HTTP status 408", "HTTP status 429"});
  return {is_transient ? Kind::kTransient : Kind::kPermanent, cause};
}

// Waits twice as long after each failure, until the waits add up to `seconds`.
class Backoff final : public arrow::fs::S3RetryStrategy {
 public:
  explicit Backoff(double seconds) : max_total_ms_(static_cast<std::int64_t>(1000 * seconds)) {}

  bool ShouldRetry(const AWSErrorDetail& error, std::int64_t retries) override {
    return error.should_retry && 2 * CalculateDelayBeforeNextRetry(error, retries) <= max_total_ms_;
  }
  std::int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail&, std::int64_t retries) override {
    return std::int64_t{50} << retries;
  }

 private:
  const std::int64_t max_total_ms_;
};

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

// The Arrow in pyarrow's wheel looks for certificate authorities where the machine that built it kept them.
std::string certificate_file() {
  if (std::string named = first_variable({"AWS_CA_BUNDLE", "SSL_CERT_FILE"}); !named.empty()) return named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (::access(path, R_OK) == 0) return path;
  }
  return "";
}

Result<arrow::fs::S3Options> options_for(const std::string& bucket, const Timeouts& timeouts) {
  const std::string endpoint = first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  // Without an endpoint, Arrow asks AWS for the bucket's region.
  ARROW_ASSIGN_OR_RAISE(arrow::fs::S3Options options, endpoint.empty()
                                                          ? arrow::fs::S3Options::FromUri("s3://" + bucket)
                                                          : arrow::fs::S3Options::Defaults());
  options.endpoint_override = endpoint;
  options.connect_timeout = options.request_timeout = timeouts.stall_seconds;
  options.allow_delayed_open = true;  // A small object then takes one request.
  return options;
}

class S3Client final : public ObjectClient {
 public:
  Status connect(const std::string& bucket, const Timeouts& timeouts) {
    ARROW_ASSIGN_OR_RAISE(arrow::fs::S3Options options, options_for(bucket, timeouts));
    options.tls_ca_file_path = certificate_file();
    ARROW_ASSIGN_OR_RAISE(threads_, arrow::internal::ThreadPool::Make(kMaxConnections));
    const arrow::io::IOContext context(threads_.get());
    options.retry_strategy = std::make_shared<Backoff>(0);
    ARROW_ASSIGN_OR_RAISE(files_, arrow::fs::S3FileSystem::Make(options, context));
    options.retry_strategy = std::make_shared<Backoff>(timeouts.retry_seconds);
    return arrow::fs::S3FileSystem::Make(options, context).Value(&uploads_);
  }

  Reply head(const std::string& path, ObjectInfo& info) override {
    const auto file = files_->OpenInputFile(path);
    return reply_of(file.ok() ? read_info(**file, "ETag", "Last-Modified", info) : file.status());
  }

  // If a reply is well-formed but holds less than the range, Arrow reports success and leaves the rest of the
  // buffer as it was. So the last byte is marked first. Real data may end with one mark, but not with both.
  Reply get(const std::string& path, std::uint64_t object_bytes, std::uint64_t offset_bytes,
            std::span<std::byte> out) override {
    arrow::fs::FileInfo info(path, arrow::fs::FileType::File);
    info.set_size(static_cast<std::int64_t>(object_bytes));
    const auto file = files_->OpenInputFile(info);  // Given the size, this makes no request.
    if (!file.ok()) return reply_of(file.status());
    for (const std::byte mark : {std::byte{0xFF}, std::byte{0xFE}}) {
      out.back() = mark;
      const Result<std::int64_t> count =
          (*file)->ReadAt(static_cast<std::int64_t>(offset_bytes), std::ssize(out), out.data());
      if (!count.ok()) return reply_of(count.status());
      if (*count == std::ssize(out) && out.back() != mark) return {};
    }
    return {Kind::kTransient, "the reply was shorter than the range"};
  }

  Reply put(const std::string& path, std::uint64_t size_bytes, const Content& content) override {
    if (size_bytes > kMaxUploadBytes) {
      return {Kind::kPermanent, "Arrow uploads at most " + std::to_string(kMaxUploadBytes) +
                                    " bytes. Make smaller datasets, and blend them"};
    }
    const auto opened = uploads_->OpenOutputStream(path);
    if (!opened.ok()) return reply_of(opened.status());
    arrow::io::OutputStream& stream = **opened;
    const Status status = upload(stream, size_bytes, content);
    if (!status.ok() && !stream.closed()) {
      static_cast<void>(stream.Flush());
      if (!stream.Abort().ok()) abandon(*opened);
    }
    return reply_of(status);
  }

  Reply remove(const std::string& path) override { return reply_of(files_->DeleteFile(path)); }

  Reply find_directory(const std::string& path) override {
    const Result<arrow::fs::FileInfo> info = files_->GetFileInfo(path);
    return info.ok() && !info->IsDirectory() ? Reply{Kind::kMissing} : reply_of(info.status());
  }

  Reply list(const std::string& path, std::vector<ListedName>& names) override {
    arrow::fs::FileSelector selector;
    selector.base_dir = path;
    selector.allow_not_found = true;

    const Result<std::vector<arrow::fs::FileInfo>> infos = files_->GetFileInfo(selector);
    if (!infos.ok()) return reply_of(infos.status());
    for (const arrow::fs::FileInfo& info : *infos) names.push_back({info.path(), info.IsDirectory()});
    return {};
  }

  Reply remove_tree(const std::string& path) override { return reply_of(files_->DeleteDir(path)); }

 private:
  std::shared_ptr<arrow::internal::ThreadPool> threads_;
  std::shared_ptr<arrow::fs::FileSystem> files_;  // It never retries.
  std::shared_ptr<arrow::fs::FileSystem> uploads_;
};

class S3Module final : public ObjectModule {
 public:
  Reply connect(const std::string& bucket, const Timeouts& timeouts,
                std::unique_ptr<ObjectClient>& client) override {
    auto made = std::make_unique<S3Client>();
    Status status = arrow::fs::EnsureS3Initialized();
    if (status.ok()) status = made->connect(bucket, timeouts);
    if (status.ok()) client = std::move(made);
    return reply_of(status);
  }

  void shut_down() override { static_cast<void>(arrow::fs::EnsureS3Finalized()); }
};

}  // namespace
}  // namespace dcp::objects

dcp::objects::ObjectModule* dcp_object_module_1() {
  static dcp::objects::S3Module module;
  return &module;
}
