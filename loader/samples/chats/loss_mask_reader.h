// Counts the tokens that a dataset's loss mask flags, and checks the mask on the way. It belongs to one
// thread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dcp/checked_reader.h"
#include "dcp/dataset_index.h"
#include "job/sources/source.h"

namespace dcp::index {

class LossMaskReader {
 public:
  LossMaskReader(const Source& source, const DatasetIndex& tokens);

  // How many of `size` tokens from `first_token` on count in the loss.
  std::int64_t count(std::int64_t first_token, std::int64_t size);

 private:
  std::string prefix_;
  CheckedReader flags_;
  std::vector<std::uint8_t> buffer_;
};

}  // namespace dcp::index
