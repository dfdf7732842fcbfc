// Publishes thousands of files, each whole or not at all, for the price of one sync and no descriptors.
// What is not published is removed; what a killed process leaves is removed by remove_abandoned().
//
// Thread safety: the methods may run concurrently.
#pragma once

#include <span>
#include <string>

#include "dcp/file.h"
#include "dcp/file_lock.h"

namespace dcp {

class StagingDirectory {
 public:
  // Makes a private folder inside `target`, and `target` too if need be.
  explicit StagingDirectory(const std::string& target);
  StagingDirectory(const StagingDirectory&) = delete;
  StagingDirectory& operator=(const StagingDirectory&) = delete;
  ~StagingDirectory();

  std::string path_of(const std::string& name) const { return path_ + "/" + name; }
  File create(const std::string& name) const { return File::create(path_of(name)); }
  // Stages a hard link to an existing file. Returns false where the filesystem or its permissions allow none.
  bool link(const std::string& name, const std::string& existing) const;
  // Stores these files, after File::close(). Call it before publishing them.
  void sync(std::span<const std::string> names) const;
  // Moves a file into the target folder, and returns the status that it has there.
  FileStatus publish(const std::string& name) const;

  // Removes the staging folders in `target` whose owners are dead, as far as permissions allow.
  static void remove_abandoned(const std::string& target);

 private:
  std::string target_;
  std::string path_;
  FileLock sign_of_life_;
};

}  // namespace dcp
