// A private folder in which new files are written, before each is renamed into the target folder. Each file
// appears there whole or not at all. Unlike PendingFile, it needs one sync for thousands of files, and keeps
// none of them open.
//
// The destructor removes the files that were not published. If the process is killed, a later call of
// remove_abandoned() removes them.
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
  // Creates the private folder inside `target`. It creates `target` too if that is missing.
  explicit StagingDirectory(const std::string& target);
  StagingDirectory(const StagingDirectory&) = delete;
  StagingDirectory& operator=(const StagingDirectory&) = delete;
  ~StagingDirectory();

  std::string path_of(const std::string& name) const { return path_ + "/" + name; }
  File create(const std::string& name) const { return File::create(path_of(name)); }
  // Stages a hard link to an existing file. Returns false if the filesystem or its permissions forbid it.
  bool link(const std::string& name, const std::string& existing) const;
  // Waits until these files would survive a crash. Call it after closing them and before publishing them.
  void sync(std::span<const std::string> names) const;
  // Moves a file into the target folder, and returns the status that it has there.
  FileStatus publish(const std::string& name) const;

  // Removes the staging folders in `target` that dead processes left behind, if permissions allow it.
  static void remove_abandoned(const std::string& target);

 private:
  std::string target_;
  std::string path_;
  FileLock owner_lock_;
};

}  // namespace dcp
