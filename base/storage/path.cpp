// The functions of dcp/file.h that work on names and open no file.
#include <unistd.h>

#include <array>
#include <filesystem>
#include <format>
#include <random>

#include "dcp/file.h"
#include "dcp/storage.h"

namespace dcp {

bool is_url(std::string_view path) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::size_t end = 0;
  while (end < path.size() && (is_letter(path[end]) || (end > 0 && path[end] >= '0' && path[end] <= '9')))
    ++end;
  return end > 0 && path.substr(end).starts_with("://");
}

std::string absolute_path(const std::string& path) {
  if (is_url(path)) return path;
  std::filesystem::path result;
  for (const std::filesystem::path& name : std::filesystem::absolute(path)) {
    std::error_code error;
    if (name == ".." && std::filesystem::is_symlink(result, error)) {
      result = std::filesystem::weakly_canonical(result, error);
      if (error) throw StorageError(path, "examine", error);
    }
    if (name != ".") result = name == ".." ? result.parent_path() : result / name;
  }
  return result;
}

std::string directory_of(const std::string& path) {
  const std::string parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

std::string unique_name() {
  std::random_device random;
  return std::format("{:08x}{:08x}", random(), random());
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace dcp
