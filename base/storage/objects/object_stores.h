// The object stores that dcp knows. The client of each is the module libdcp_SCHEME.so, from
// base/object_clients.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace dcp::objects {

struct ObjectStore {
  std::string_view scheme;
  // What an error advises the user to check.
  std::string_view credentials;
  std::string_view route;
};

inline constexpr std::array kObjectStores = {
    ObjectStore{"s3", "the AWS credentials", "AWS_ENDPOINT_URL and the network"},
    ObjectStore{"gs", "Google's application default credentials",
                "the network, and that you have credentials"},
};

// Returns null if the URL has another scheme.
inline const ObjectStore* store_of(std::string_view url) {
  const auto* const found =
      std::ranges::find(kObjectStores, url.substr(0, url.find(':')), &ObjectStore::scheme);
  return found == kObjectStores.end() ? nullptr : found;
}

}  // namespace dcp::objects
