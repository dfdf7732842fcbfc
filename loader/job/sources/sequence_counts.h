// Megatron's --per-dataset-sequences-path file: {prefix: [sequences, documents + 1]}. With it, Megatron skips
// the header of each .idx, so a stale entry makes it read garbage.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "dcp/idx_file.h"

namespace dcp::index {

class SequenceCounts {
 public:
  // A missing file reads as empty.
  explicit SequenceCounts(std::string path);

  // A sentence, unless the file has the dataset's counts.
  std::optional<std::string> problem_with(const std::string& prefix, const IdxLayout& layout) const;
  void set(const std::string& prefix, const IdxLayout& layout);
  // Entries for other jobs' datasets stay.
  void write() const;

 private:
  std::string path_;
  std::map<std::string, std::array<std::uint64_t, 2>> counts_;
};

}  // namespace dcp::index
