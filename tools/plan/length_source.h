// Where dcp-plan gets each step's sample lengths.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dcp/config/resolve.h"

namespace dcp::tools {

class LengthSource {
 public:
  explicit LengthSource(config::LengthOptions options);

  // A file's lengths are taken in order. A job's are those that its loader plans.
  std::vector<std::int32_t> read(std::int64_t step);
  std::int64_t samples_cut() const { return samples_cut_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::vector<std::int32_t> slice(std::int64_t step) const;

  config::LengthOptions options_;
  std::vector<std::int32_t> listed_;
  std::optional<BatchReader> reader_;
  std::int64_t samples_cut_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace dcp::tools
