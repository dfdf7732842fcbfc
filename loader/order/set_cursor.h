// Follows a sample's number through the blend and the shuffle. It holds one dataset's files at a time, and
// belongs to one thread.
#pragma once

#include <cstdint>

#include "dcp/batch.h"
#include "files/set_files.h"

namespace dcp::batch {

class SetCursor {
 public:
  explicit SetCursor(SetFiles& files) : files_(files) {}

  // Returns the row of the dataset's sample index, or its pack.
  std::int64_t seek(std::int64_t sample) {
    if (blend_.empty()) blend_ = files_.open_blend();
    open(blend_.empty() ? 0 : blend_[0].at(sample));
    return dataset_.shuffle_index.at(blend_.empty() ? sample : blend_[1].at(sample));
  }

  void open(std::int64_t source) {
    if (source == source_ && source >= 0) return;
    dataset_ = {};  // Releases the previous dataset first, because its descriptors may be needed.
    source_ = -1;
    dataset_ = files_.open(source);
    source_ = source;
  }

  std::int64_t source() const { return source_; }
  const OpenDataset& dataset() const { return dataset_; }

 private:
  SetFiles& files_;
  std::vector<OpenFile<NpyArray>> blend_;
  std::int64_t source_ = -1;
  OpenDataset dataset_;
};

}  // namespace dcp::batch
