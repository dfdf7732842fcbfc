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

}  // namespace dcp
