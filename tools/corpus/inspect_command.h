#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dcp/tokenizer_info.h"

namespace dcp::tools {

struct InspectFlags {
  std::vector<std::string> prefixes;
  std::optional<std::int64_t> document;
  bool verify = false;
  bool add_checksums = false;
  bool json = false;
  TokenizerOptions tokenizer;
};

void run_inspect(InspectFlags flags);

}  // namespace dcp::tools
