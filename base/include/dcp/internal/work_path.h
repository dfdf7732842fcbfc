// An object cannot be written piece by piece, so what is to become one is first written on local disk.
#pragma once

#include <string>

namespace dcp {

// Returns the local path at which to prepare what will be published at `path`. That is `path` itself, unless
// it is a URL. For a URL it is below $TMPDIR or /var/tmp, in a folder that only this user can enter. Every
// run gets the same answer, so a killed job finds its work again. Any thread may call it.
std::string work_path(const std::string& path);

// Throws if `directory` is a URL below which nothing can be written. A job calls this before its local work,
// so that a mistyped bucket or a missing permission does not show only hours later.
void check_can_upload(const std::string& directory);

// Makes a finished local file appear at `path`, whole or not at all. It renames the file, or uploads it to a
// URL.
void publish_file(const std::string& finished, const std::string& path);

}  // namespace dcp
