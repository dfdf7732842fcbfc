// Gathers a message of any length from every rank, mostly in one collective.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/host_group.h"

namespace dcp::parallel {

class VariableAllGather {
 public:
  std::vector<std::string> gather(HostGroup& group, std::string_view mine);

 private:
  // Every rank sends this many bytes. All ranks see every message's length, so they all raise this size
  // together.
  std::size_t room_ = 256;
};

}  // namespace dcp::parallel
