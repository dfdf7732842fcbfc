// The store for s3:// and gs:// URLs. Its parts are in objects/.
#pragma once

#include "dcp/storage.h"

namespace dcp {

Storage& object_storage();

}  // namespace dcp
