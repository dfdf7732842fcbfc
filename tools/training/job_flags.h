// The flags that describe a training job's data, declared once for every command that takes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/command.h"
#include "dcp/loader.h"
#include "training/grid_flags.h"
#include "training/packing_flags.h"

namespace dcp::tools {

class JobFlags {
 public:
  // A command that serves all ranks alike needs the grid's sizes, but not the order of its axes.
  enum class Serves { kOneRank, kAllRanks };

  // This object must outlive the parsing.
  explicit JobFlags(Command& command, Serves serves = Serves::kOneRank);
  JobFlags(const JobFlags&) = delete;
  JobFlags& operator=(const JobFlags&) = delete;

  // After parsing. Loads the tokenizer, if the flags name one. A `grid` takes the place of the flags' grid.
  LoaderOptions options(const std::optional<Grid>& grid = std::nullopt) const;
  const PackingFlags& packing() const { return packing_; }

 private:
  void add_source_flags(CLI::App& app);
  void add_order_flags(CLI::App& app);
  void add_batch_flags(CLI::App& app);
  void add_cache_flags(CLI::App& app);

  const CLI::App& app_;
  const Serves serves_;
  LoaderOptions options_;
  GridFlags grid_;
  PackingFlags packing_;
  TokenizerOptions tokenizer_;
  int mtp_layers_ = 0;
  std::optional<std::int64_t> max_sample_length_;
  std::optional<std::int64_t> micro_batch_size_;
  std::optional<std::int64_t> global_batch_size_;
};

}  // namespace dcp::tools
