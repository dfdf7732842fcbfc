// Opens a dataset again, perhaps in another process, and only if it still is the same data.
//
// Thread safety: the functions only read, and may run concurrently.
#pragma once

#include <string>

#include "dcp/indexed_dataset.h"

namespace dcp {

struct IdentifiedDataset {
  IndexedDataset dataset;
  // A line of text. It holds the identity in the dataset's checksums. Without checksums, it holds the size,
  // the modification time and a sample of each file.
  std::string identity;
};

// Both take constant time.
IdentifiedDataset open_identified(const std::string& prefix, Access access);
// Throws an Error that names the file, if the dataset no longer has this identity.
IdentifiedDataset reopen_identified(const std::string& prefix, Access access, const std::string& identity);

}  // namespace dcp
