#include "storage/objects/requests.h"

#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <format>
#include <random>
#include <ranges>

#include "dcp/error.h"
#include "dcp/internal/heartbeat.h"
#include "dcp/internal/stop_scope.h"
#include "storage/objects/connections.h"
#include "storage/objects/per_process.h"

namespace dcp::objects {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Kind = Reply::Kind;

constexpr const char* kDeadlineVariable = "DCP_STORAGE_TIMEOUT";
constexpr int kDefaultDeadlineSeconds = 300;
// A server that has never answered most likely has a mistyped address, which the user should hear of soon.
constexpr Seconds kFirstContactDeadline{10};
// Callers have retries of their own, and many requests may be queued. If each had the whole deadline, an
// error could take hours to surface. So once a request has given up, the others get one attempt each for this
// long.
constexpr std::chrono::seconds kFailFastTime{30};

struct Health {
  std::atomic<bool> has_answered = false;
  std::atomic<Clock::time_point> fail_fast_until = Clock::time_point::min();
};

Seconds retry_deadline() {
  const char* const setting = std::getenv(kDeadlineVariable);
  const std::string_view text = setting == nullptr ? "" : setting;
  int seconds = kDefaultDeadlineSeconds;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size() || seconds < 1))
    throw UsageError(
        std::format("{} must be a whole number of seconds, not \"{}\"", kDeadlineVariable, text));
  return Seconds(seconds);
}

// The wait doubles with each failure. It is random, so that ranks that failed together do not retry together.
std::chrono::milliseconds backoff(int failures, Seconds time_left) {
  const Seconds longest(std::min(0.05 * (1 << std::min(failures, 8)), 10.0));
  std::random_device random;
  const Seconds wait = longest * std::uniform_real_distribution(0.25, 1.0)(random);
  return std::chrono::ceil<std::chrono::milliseconds>(std::min(wait, time_left));
}

[[noreturn]] void fail_request(const std::string& url, std::string_view action, const Reply& reply) {
  const ObjectStore& store = *store_of(url);
  const std::string remedy =
      reply.kind == Kind::kDenied
          ? std::format(". Check {}, and that they may also list the bucket", store.credentials)
      : reply.kind == Kind::kUnreachable ? std::format(". Check {}", store.route)
                                         : "";
  throw Error(std::format("{}: cannot {}: {}{}", url, action,
                          std::string_view(reply.cause).substr(0, reply.cause.find_last_not_of(". ") + 1),
                          remedy));
}

using PathAttempt = std::function<Reply(ObjectClient& client, const std::string& path)>;

// Returns a reply that is kOk or kMissing.
Reply with_retries(const std::string& url, std::string_view action, const PathAttempt& attempt) {
  const std::string path = bucket_and_key(url);
  const Seconds deadline = retry_deadline();
  const Timeouts timeouts = {.stall_seconds = std::clamp(deadline.count() / 4, 1.0, 10.0),
                             .retry_seconds = std::min(deadline.count() / 4, 15.0)};
  auto& health = per_process<Health>();
  Clock::time_point first_failure;
  for (int failures = 1;; ++failures) {
    StopScope::throw_if_stopped();
    Reply reply = attempt_on(*store_of(url), path.substr(0, path.find('/')), timeouts,
                             [&](ObjectClient& client) { return attempt(client, path); });
    if (reply.kind != Kind::kUnreachable) health.has_answered = true;
    if (reply.kind == Kind::kOk || reply.kind == Kind::kMissing) return reply;
    if (reply.kind == Kind::kDenied || reply.kind == Kind::kPermanent) fail_request(url, action, reply);

    const Clock::time_point now = Clock::now();
    if (failures == 1) first_failure = now;
    const Seconds allowed = health.has_answered ? deadline : std::min(deadline, kFirstContactDeadline);
    const Seconds time_left = allowed - (now - first_failure);
    if (time_left <= Seconds(0)) health.fail_fast_until = now + kFailFastTime;
    if (now < health.fail_fast_until.load())
      fail_request(url, std::format("{}, and gave up after {:.0f} s of retries", action, allowed.count()),
                   reply);
    sleep_unless_stopped(backoff(failures, time_left), StopScope::token());
  }
}

Reply head_once(ObjectClient& client, const std::string& path, std::optional<FileStatus>& status) {
  constexpr std::int64_t kSecondNs = 1'000'000'000;
  ObjectInfo info;
  // A bucket is no object.
  Reply reply = path.contains('/') ? client.head(path, info) : Reply{Kind::kMissing};
  if (reply.kind != Kind::kOk) return reply;
  const auto hash =
      static_cast<std::int64_t>(XXH3_64bits(info.version.data(), info.version.size()) % kSecondNs);
  status = {.size_bytes = info.size_bytes,
            .modified_ns = info.modified_seconds * kSecondNs + hash,
            .is_regular = true};
  return reply;
}

}  // namespace

std::string bucket_and_key(const std::string& url) {
  std::string path = url.substr(url.find("://") + 3);
  // The message leaves out the URL, so that the password stays out of logs.
  if (path.substr(0, path.find('/')).find_first_of(":@") != std::string::npos) {
    throw UsageError(
        "a URL must not hold credentials or a port. Write SCHEME://BUCKET/KEY, and give the rest in "
        "the store's environment variables");
  }
  while (path.ends_with('/')) path.pop_back();
  const auto is_bad = [](auto part) {
    const std::string_view name(part);
    return name.empty() || name == "." || name == "..";
  };
  if (path.empty() || std::ranges::any_of(std::views::split(path, '/'), is_bad))
    throw UsageError(url + ": write a URL as SCHEME://BUCKET/KEY, with no empty part and no \".\" or \"..\"");
  return path;
}

std::optional<FileStatus> head_object(const std::string& url) {
  std::optional<FileStatus> status;
  with_retries(url, "examine", [&](ObjectClient& client, const std::string& path) {
    return head_once(client, path, status);
  });
  return status;
}

void check_same_version(const std::string& url, const FileStatus& pinned,
                        const std::optional<FileStatus>& now) {
  if (now == pinned) return;
  throw Error(std::format("{}: the object was {} while it was being read. Restore it, or start again", url,
                          now ? "replaced" : "removed"));
}

void get_range(const std::string& url, const FileStatus& pinned, std::uint64_t offset_bytes,
               std::span<std::byte> out) {
  const Reply last = with_retries(url, "read", [&](ObjectClient& client, const std::string& path) {
    Reply reply = client.get(path, pinned.size_bytes, offset_bytes, out);
    if (reply.kind == Kind::kOk) return reply;
    // Arrow puts the body of an error into `out`, and reports a transient failure if it does not fit there. A
    // HEAD request shows whether the object is in fact denied, gone or replaced.
    std::optional<FileStatus> now;
    Reply head = head_once(client, path, now);
    if (head.kind == Kind::kOk || head.kind == Kind::kMissing) check_same_version(url, pinned, now);
    return head.kind == Kind::kDenied ? head : reply;
  });
  if (last.kind == Kind::kMissing) fail_request(url, "read", last);
}

void put_object(const std::string& url, std::uint64_t size_bytes, const ContentReader& read_content) {
  // An exception must not pass through the client, which has to abandon the upload first.
  std::exception_ptr failure;
  const auto content = [&](std::uint64_t offset_bytes, std::span<std::byte> out) {
    try {
      read_content(offset_bytes, out);
    } catch (...) {
      failure = std::current_exception();
    }
    return !failure && !is_process_exiting();
  };
  const Reply last = with_retries(url, "write", [&](ObjectClient& client, const std::string& path) {
    Reply reply = client.put(path, size_bytes, content);
    if (failure) std::rethrow_exception(failure);
    return reply;
  });
  if (last.kind == Kind::kMissing) throw Error(url + ": cannot write: there is no such bucket");
}

bool remove_object(const std::string& url) {
  return with_retries(url, "remove", &ObjectClient::remove).kind == Kind::kOk;
}

bool has_directory(const std::string& url) {
  return with_retries(url, "list", &ObjectClient::find_directory).kind == Kind::kOk;
}

std::vector<ListedName> list_names(const std::string& url) {
  std::vector<ListedName> names;
  with_retries(url, "list", [&](ObjectClient& client, const std::string& path) {
    Reply reply = client.list(path, names);
    for (ListedName& name : names) name.path.erase(0, path.size() + 1);
    return reply;
  });
  return names;
}

void remove_directory(const std::string& url) { with_retries(url, "remove", &ObjectClient::remove_tree); }

}  // namespace dcp::objects
