#include "tokenizer/files/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <chrono>
#include <format>
#include <memory>
#include <optional>
#include <thread>

#include "dcp/error.h"

namespace dcp {
namespace {

constexpr std::size_t kMaxBodyBytes = 1 << 30;
constexpr int kMaxRetries = 5;
constexpr std::chrono::seconds kMaxBackoff(8);
constexpr std::chrono::minutes kMaxRequestedWait(10);

// libcurl brings some thirty libraries, which would add 4 ms to the start of every command.
template <typename Function>
Function* curl_function(const char* name) {
  void* library = ::dlopen("libcurl.so.4", RTLD_LAZY);
  void* function = library == nullptr ? nullptr : ::dlsym(library, name);
  if (function == nullptr) throw Error("downloading needs libcurl.so.4: install libcurl");
  return reinterpret_cast<Function*>(function);
}
#define DCP_CURL(name) curl_function<decltype(name)>(#name)

std::size_t on_body(char* data, std::size_t, std::size_t size, void* response) noexcept {
  std::string& body = static_cast<HttpResponse*>(response)->body;
  if (body.size() + size > kMaxBodyBytes) return 0;
  body.append(data, size);
  return size;
}

std::size_t on_header(char* data, std::size_t, std::size_t size, void* response) noexcept {
  const std::string line(data, size);
  if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    static_cast<HttpResponse*>(response)->headers.emplace(boost::to_lower_copy(line.substr(0, colon)),
                                                          boost::trim_copy(line.substr(colon + 1)));
  }
  return size;
}

// The whole number that follows `lead` in a header.
std::optional<std::uint32_t> number_in(const HttpResponse& response, const char* header,
                                       std::string_view lead) {
  const auto found = response.headers.find(header);
  if (found == response.headers.end()) return std::nullopt;
  std::string value = found->second;
  std::erase(value, ' ');
  const std::size_t at = value.find(lead);
  if (at == std::string::npos) return std::nullopt;
  std::uint32_t number = 0;
  const auto parsed = std::from_chars(value.data() + at + lead.size(), value.data() + value.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

// The hub's header reads `RateLimit: "api";r=0;t=55` when no request is left for 55 seconds.
std::optional<std::chrono::seconds> requested_wait(const HttpResponse& response) {
  const bool is_used_up = response.status == 429 && number_in(response, "ratelimit", ";r=") == 0U;
  const auto seconds =
      is_used_up ? number_in(response, "ratelimit", ";t=") : number_in(response, "retry-after", "");
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(*seconds) + std::chrono::seconds(1);  // The server may have rounded down.
}

}  // namespace

HttpResponse http_fetch(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(DCP_CURL(curl_easy_init)(), DCP_CURL(curl_easy_cleanup));
  if (!curl) throw Error("libcurl failed to start");
  const auto set = [&](CURLoption option, auto value) {
    DCP_CURL(curl_easy_setopt)(curl.get(), option, value);
  };
  HttpResponse response;
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_NOBODY, request.headers_only ? 1L : 0L);
  set(CURLOPT_USERAGENT, "dcp");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_CONNECTTIMEOUT, request.stall_seconds);
  set(CURLOPT_LOW_SPEED_TIME, request.stall_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &response);
  if (!request.ca_file.empty()) set(CURLOPT_CAINFO, request.ca_file.c_str());
  if (!request.bearer_token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
  }
  if (const CURLcode code = DCP_CURL(curl_easy_perform)(curl.get()); code != CURLE_OK) {
    throw Error(std::format("cannot fetch {}: {}", request.url, DCP_CURL(curl_easy_strerror)(code)));
  }
  DCP_CURL(curl_easy_getinfo)(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

HttpResponse http_fetch_with_retries(const HttpRequest& request) {
  for (int retries = 0;; ++retries) {
    HttpResponse response = http_fetch(request);
    if (!is_passing_failure(response) || retries == kMaxRetries) return response;
    const auto wait =
        requested_wait(response).value_or(std::min(std::chrono::seconds(1 << retries), kMaxBackoff));
    if (wait > kMaxRequestedWait) return response;
    std::this_thread::sleep_for(wait);
  }
}

}  // namespace dcp
