#pragma once

#include <map>
#include <string>

namespace dcp {

struct HttpRequest {
  std::string url;
  bool headers_only = false;
  std::string bearer_token;  // Never sent on to another host.
  std::string ca_file;
  long stall_seconds = 0;
};

struct HttpResponse {
  long status = 0;
  // Lower-case names. Across redirects, the first value of each.
  std::map<std::string, std::string> headers;
  std::string body;
};

// Follows redirects. Throws Error if no response arrives.
HttpResponse http_fetch(const HttpRequest& request);

// A timeout, a rate limit or a server's error.
inline bool is_passing_failure(const HttpResponse& response) {
  return response.status == 408 || response.status == 429 || response.status >= 500;
}

// After a passing failure, tries five more times, as huggingface_hub does. It waits as long as the server
// asks, or else 1, 2, 4, 8 and 8 seconds. It gives up at once if the server asks for more than ten minutes.
HttpResponse http_fetch_with_retries(const HttpRequest& request);

}  // namespace dcp
