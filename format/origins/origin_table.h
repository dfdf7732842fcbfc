// The contents of a dataset's origins file, checked and held in memory in their stored form.
//
// Thread safety: a table never changes, and may be shared between threads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/origin_runs.h"
#include "dcp/manifest.h"
#include "dcp/origins.h"

namespace dcp {

class OriginTable {
 public:
  // The file starts with its magic bytes and its version, which is 1.
  static constexpr std::string_view kHeader{"DCPORIG\0\1\0\0\0", 12};

  // `manifest` must describe the dataset as it is now. Returns null if the manifest records no origins, or if
  // their file has been deleted.
  static std::unique_ptr<const OriginTable> read(const std::string& prefix, const Manifest& manifest);

  OriginTable(const std::string& path, const Checksum& recorded, std::uint64_t documents);
  OriginTable(const OriginTable&) = delete;
  OriginTable& operator=(const OriginTable&) = delete;

  std::optional<DocumentOrigin> find(std::uint64_t document) const;
  void for_each_run(const std::function<void(const OriginRun&, std::string_view file)>& visit) const;

 private:
  // A place from which decoding can go on.
  struct Bookmark {
    OriginRun run;
    std::string_view rest;
  };

  std::string_view runs() const { return std::string_view(contents_).substr(kHeader.size()); }

  const std::string contents_;  // The other members point into it.
  std::vector<Bookmark> bookmarks_;
  std::vector<std::string_view> files_;
};

}  // namespace dcp
