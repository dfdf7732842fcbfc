// Whole copies of objects on local disk, which the processes of a node share.
#pragma once

#include <memory>
#include <string>

#include "dcp/storage.h"
#include "storage/objects/download.h"

namespace dcp::objects {

// Opens the copy at `path`, and first downloads it unless it is a copy of this very version. The handle
// reports the object's status, so a reader cannot tell it from the object.
std::unique_ptr<FileHandle> open_local_copy(const PinnedObject& object, const std::string& path);

}  // namespace dcp::objects
