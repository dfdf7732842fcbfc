#include "dcp/internal/work_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <format>

#include "dcp/internal/objects/object_cache.h"
#include "dcp/storage.h"

namespace dcp {

std::string work_path(const std::string& path) {
  if (!is_url(path)) return path;
  storage_for(path);  // This refuses an unknown scheme.
  // Unlike /tmp, /var/tmp is on disk and survives a reboot.
  const char* const named = std::getenv("TMPDIR");
  const std::string folder = absolute_path(
      std::format("{}/dcp-{}", named != nullptr && *named != '\0' ? named : "/var/tmp", ::geteuid()));
  if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    throw StorageError(folder, "create the folder", {errno, std::generic_category()});
  // Anybody can create names there, and could otherwise read the data or swap it.
  struct stat info{};
  if (::lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != ::geteuid())
    throw Error(folder + ": this is not a folder of your own. Set TMPDIR to another folder");
  // Two stores may have buckets of one name. No bucket's name starts with a dot.
  const std::string scheme = path.substr(0, path.find(':'));
  return ObjectCache::local_path(scheme == "s3" ? folder : folder + "/." + scheme, path);
}

void check_can_upload(const std::string& directory) {
  if (!is_url(directory)) return;
  const std::string probe = directory + "/write-check";
  write_file_atomically(probe, "");
  remove_file(probe);
}

void publish_file(const std::string& finished, const std::string& path) {
  is_url(path) ? copy_file_atomically(File::open(finished), path) : rename_file(finished, path);
}

}  // namespace dcp
