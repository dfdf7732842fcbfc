// bench-best-fit LENGTHS_FILE CAPACITY: times best_fit() on a file of 32-bit lengths.

#include <algorithm>
#include <print>

#include "dcp/file.h"
#include "dcp/packing.h"
#include "programs/stopwatch.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const dcp::File file = dcp::File::open(argv[1]);
  std::vector<std::int32_t> lengths(file.status().size_bytes / sizeof(std::int32_t));
  file.read_at(0, std::as_writable_bytes(std::span(lengths)));
  const int capacity = std::stoi(argv[2]);

  dcp::Packs packs;
  const double seconds = dcp::bench::seconds_for(
      [&] { packs = dcp::best_fit(lengths, {.max_seqlen_per_dp_cp_rank = capacity}); });
  const double tokens = std::ranges::fold_left(lengths, 0.0, std::plus());
  std::print(R"({{"seconds": {}, "filled": {}}})", seconds,
             tokens / capacity / static_cast<double>(packs.size()));
}
