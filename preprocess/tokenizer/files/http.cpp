#include "preprocess/tokenizer/files/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <format>
#include <memory>

#include "dcp/error.h"

namespace dcp {
namespace {

constexpr std::size_t kMostBodyBytes = 1 << 30;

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
  if (body.size() + size > kMostBodyBytes) return 0;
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

}  // namespace dcp
