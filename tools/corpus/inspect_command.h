#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "dcp/tokenizer_info.h"

namespace dcp::tools {

struct InspectFlags {
  std::string prefix;
  std::optional<std::int64_t> document;
  bool verify = false;
  bool json = false;
  TokenizerOptions tokenizer;
};

void run_inspect(InspectFlags flags);

}  // namespace dcp::tools
