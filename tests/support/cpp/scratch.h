// What most C++ tests need: a folder that cleans itself up, and a check on error messages.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <expected>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "dcp/error.h"

namespace dcp::test {

class Scratch {
 public:
  Scratch() : root_(std::filesystem::temp_directory_path() / "dcp-test-XXXXXX") {
    if (::mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  const std::string& root() const { return root_; }
  std::string operator/(const std::string& name) const { return root_ + "/" + name; }

  // Returns the file's path.
  std::string write(const std::string& name, std::string_view contents) const {
    std::ofstream(*this / name, std::ios::binary) << contents;
    return *this / name;
  }

  // Every file and folder below the root, relative to it.
  std::set<std::string> entries() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root_)) {
      names.insert(entry.path().lexically_relative(root_));
    }
    return names;
  }

 private:
  std::string root_;
};

// Matches a callable that throws an `Exception` whose message holds all of `parts`.
template <typename Exception = Error, typename... Parts>
auto FailsWith(const Parts&... parts) {
  return ::testing::ThrowsMessage<Exception>(::testing::AllOf(::testing::_, ::testing::HasSubstr(parts)...));
}

// Lets a test treat returned and thrown faults alike.
template <typename T, typename Fault>
T or_throw(const std::expected<T, Fault>& result) {
  if (!result) throw Fault(result.error());
  return *result;
}

}  // namespace dcp::test
