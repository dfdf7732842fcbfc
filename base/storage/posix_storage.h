// The store for local disks and mounted filesystems.
#pragma once

#include <memory>
#include <string>

#include "dcp/storage.h"

namespace dcp {

Storage& posix_storage();

// `name` stands for the file in messages.
std::unique_ptr<FileHandle> open_standard_input(const std::string& name);

}  // namespace dcp
