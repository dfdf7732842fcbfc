// Times best_fit() for planner_suite.py. Usage: bench-best-fit LENGTHS_FILE CAPACITY
// The file holds 32-bit lengths. Prints the seconds, and the part of the packs that is filled.
#include <fmt/core.h>

#include <chrono>
#include <numeric>

#include "dcp/file.h"
#include "dcp/packing.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const dcp::File file = dcp::File::open(argv[1]);
  std::vector<std::int32_t> lengths(file.status().size_bytes / sizeof(std::int32_t));
  file.read_at(0, std::as_writable_bytes(std::span(lengths)));
  const int capacity = std::stoi(argv[2]);

  const auto start = std::chrono::steady_clock::now();
  const dcp::Packs packs = dcp::best_fit(lengths, {.max_seqlen_per_dp_cp_rank = capacity});
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  const double tokens = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  fmt::print("{} {}\n", seconds.count(), tokens / capacity / static_cast<double>(packs.size()));
}
