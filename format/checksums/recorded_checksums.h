// Compares a pair that has been read with the checksums in PREFIX.dcp.
#pragma once

#include <string>

#include "dcp/manifest.h"

namespace dcp {

// Throws unless `idx` and `bin` are the manifest's. If the dataset has block checksums, the error has the
// offset.
void check_against_manifest(const std::string& prefix, const Checksum& idx, const Checksum& bin,
                            const Manifest& manifest);
// For a pair that is known to differ from its block checksums. Reads it again to find where.
[[noreturn]] void fail_against_checksums(const std::string& prefix);

}  // namespace dcp
