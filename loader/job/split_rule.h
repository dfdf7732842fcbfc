// Divides a dataset's sequences between training, validation and testing.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "dcp/data_options.h"

namespace dcp::index {

class SplitRule {
 public:
  enum class Rounding { kMegatron, kArgonne };

  // For splits with sources of their own: each takes the whole dataset.
  SplitRule() = default;
  SplitRule(std::string text, Rounding rounding);

  bool divides() const { return !text_.empty(); }
  const std::string& text() const { return text_; }
  bool has(Split split) const { return !divides() || lower(split) < upper(split); }
  // The split's place in the dataset, as fractions.
  double lower(Split split) const { return bounds_.at(std::to_underlying(split)); }
  double upper(Split split) const { return bounds_.at(std::to_underlying(split) + 1); }
  // The split's first sequence, and the one after its last.
  std::array<std::int64_t, 2> range(Split split, std::int64_t sequences) const;

 private:
  std::string text_;
  Rounding rounding_ = Rounding::kMegatron;
  std::array<double, 3> shares_{};
  std::array<double, 4> bounds_{};
};

}  // namespace dcp::index
