// bench-blend WEIGHTS_FILE SAMPLES: times the blend order on one thread, for a file of normalised doubles.

#include <cstring>
#include <print>

#include "dcp/checksum.h"
#include "dcp/file.h"
#include "order/blender.h"
#include "programs/stopwatch.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string bytes = dcp::read_file(argv[1]);
  std::vector<double> weights(bytes.size() / sizeof(double));
  std::memcpy(weights.data(), bytes.data(), weights.size() * sizeof(double));
  std::vector<std::int16_t> datasets(std::stoull(argv[2]));
  std::vector<std::int64_t> samples(datasets.size());

  const double seconds =
      dcp::bench::seconds_for([&] { dcp::index::Blender(weights).draw(datasets, samples); });

  dcp::Checksum of_datasets;
  dcp::Checksum of_samples;
  of_datasets.append(std::as_bytes(std::span(datasets)));
  of_samples.append(std::as_bytes(std::span(samples)));
  std::print(R"({{"seconds": {}, "checksums": [{}, {}]}})", seconds, of_datasets.crc32, of_samples.crc32);
}
