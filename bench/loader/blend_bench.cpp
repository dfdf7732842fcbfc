// Times the blend order on one thread, for cache_suite.py. Usage: bench-blend WEIGHTS_FILE SAMPLES
// The file holds normalised doubles. Prints the seconds, and a CRC-32 of each array.
#include <fmt/core.h>

#include <chrono>
#include <cstring>

#include "dcp/checksum.h"
#include "dcp/file.h"
#include "loader/index/blender.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string bytes = dcp::read_file(argv[1]);
  std::vector<double> weights(bytes.size() / sizeof(double));
  std::memcpy(weights.data(), bytes.data(), weights.size() * sizeof(double));
  std::vector<std::int16_t> datasets(std::stoull(argv[2]));
  std::vector<std::int64_t> samples(datasets.size());

  const auto start = std::chrono::steady_clock::now();
  dcp::index::Blender(weights).draw(datasets, samples);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  dcp::Checksum of_datasets;
  dcp::Checksum of_samples;
  of_datasets.append(std::as_bytes(std::span(datasets)));
  of_samples.append(std::as_bytes(std::span(samples)));
  fmt::print("{} {} {}\n", seconds.count(), of_datasets.crc32, of_samples.crc32);
}
