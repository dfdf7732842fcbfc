// These functions reopen a dataset, perhaps in another process, and check that it still holds the same data.
//
// Thread safety: the functions only read, and may run concurrently.
#pragma once

#include <string>

#include "dcp/indexed_dataset.h"

namespace dcp {

struct IdentifiedDataset {
  IndexedDataset dataset;
  // One line of text that identifies the data. It is the identity from the dataset's checksums if it has
  // them. Otherwise it holds each file's size, modification time and sampled hash.
  std::string identity;
};

// Both functions take constant time.
IdentifiedDataset open_identified(const std::string& prefix, Access access);
// Throws an Error that names the file, if the dataset no longer has this identity.
IdentifiedDataset reopen_identified(const std::string& prefix, Access access, const std::string& identity);

}  // namespace dcp
