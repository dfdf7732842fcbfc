#include "checksums/recorded_checksums.h"

#include <format>

#include "dcp/block_checksums.h"
#include "dcp/error.h"
#include "dcp/internal/scan_file.h"

namespace dcp {
namespace {

void check_blocks(const std::string& prefix) {
  const File idx = File::open(prefix + ".idx");
  const File bin = File::open(prefix + ".bin");
  const std::optional<BlockChecksums> checksums =
      BlockChecksums::find(prefix, idx.status().size_bytes, bin.status().size_bytes);
  if (!checksums) return;
  for (const PairFile file : {PairFile::kIdx, PairFile::kBin}) {
    scan_file(file == PairFile::kIdx ? idx : bin, checksums->size_of(file),
              [&](std::uint64_t offset, auto bytes) { checksums->check(file, offset, bytes); });
  }
}

}  // namespace

void check_against_manifest(const std::string& prefix, const Checksum& idx, const Checksum& bin,
                            const Manifest& manifest) {
  const auto compare = [&](const char* extension, const Checksum& found, const Checksum& recorded) {
    if (found == recorded) return;
    check_blocks(prefix);
    throw Error(std::format(
        "{0}{1}: its checksum is {2:08x} over {3} bytes, but the manifest records {4:08x} over {5}. The file "
        "was damaged or replaced: copy or preprocess it again. If you replaced it on purpose, delete {6} and "
        "run dcp-inspect --add-checksums {0}",
        prefix, extension, found.crc32, found.size_bytes, recorded.crc32, recorded.size_bytes,
        sidecar_directory(prefix)));
  };
  compare(".idx", idx, manifest.idx);
  compare(".bin", bin, manifest.bin);
}

void fail_against_checksums(const std::string& prefix) {
  check_blocks(prefix);
  throw Error(prefix +
              ": the dataset did not match its checksums at first, and did when it was read again. Either it "
              "is being changed, or the storage is faulty");
}

}  // namespace dcp
