// Matches a pattern against the keys of an object store.
#pragma once

#include <string>
#include <vector>

#include "dcp/internal/objects/object_listing.h"

namespace dcp {

// Returns the objects and folders that match, by the rules of glob(3). Each name is a whole URL.
std::vector<ObjectEntry> match_objects(const std::string& pattern);

}  // namespace dcp
