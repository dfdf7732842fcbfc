#include "dcp/inspect.h"

#include <algorithm>
#include <bit>
#include <format>
#include <limits>
#include <mutex>
#include <utility>

#include "checksums/recorded_checksums.h"
#include "dcp/internal/scan_file.h"
#include "layout/idx_layout.h"

namespace dcp {
namespace {

template <typename T>
[[gnu::always_inline]] inline IdRange find_range(std::span<const T> ids) {
  T lowest = ids[0];
  T highest = ids[0];
  for (const T id : ids) {
    lowest = id < lowest ? id : lowest;
    highest = id > highest ? id : highest;
  }
  return {lowest, highest};
}

// The baseline of x86-64 has no vector minimum for the two usual dtypes, and would be slower than a disk.
// The code that chooses a clone runs before ThreadSanitizer has started, and would crash in it.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define DCP_ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
DCP_ALSO_FOR_AVX2 IdRange find_range(std::span<const std::uint16_t> ids) { return find_range<>(ids); }
DCP_ALSO_FOR_AVX2 IdRange find_range(std::span<const std::int32_t> ids) { return find_range<>(ids); }
#endif

// Gathers the range of ids, and the first that is out of bounds, from pieces in any order.
class IdCheck {
 public:
  explicit IdCheck(std::int64_t vocab_size) : vocab_size_(vocab_size) {}

  template <typename T>
  void add(std::uint64_t first_token, std::span<const T> ids) {
    const IdRange piece = find_range(ids);
    const auto is_bad = [&](std::int64_t id) { return id < 0 || id >= vocab_size_; };
    const std::scoped_lock lock(mutex_);
    const IdRange before = range.value_or(piece);
    range = {std::min(before.lowest, piece.lowest), std::max(before.highest, piece.highest)};
    if ((is_bad(piece.lowest) || is_bad(piece.highest)) && (!first_bad || first_token < first_bad->first)) {
      const auto bad = std::ranges::find_if(ids, is_bad);
      first_bad.emplace(first_token + (bad - ids.begin()), *bad);
    }
  }

  std::optional<IdRange> range;
  std::optional<std::pair<std::uint64_t, std::int64_t>> first_bad;  // The place and the id.

 private:
  const std::int64_t vocab_size_;
  std::mutex mutex_;
};

}  // namespace

LengthStatistics measure_documents(const DatasetIndex& index) {
  const std::uint64_t width = size_of(index.dtype());
  std::uint64_t sequence = 0;
  std::uint64_t tokens = 0;
  const auto advance_to = [&](std::uint64_t end) {
    for (; sequence < end; ++sequence) {
      const std::int32_t length = index.lengths()[sequence];
      const std::int64_t offset = index.offsets_bytes()[sequence];
      if (length < 0 || std::cmp_not_equal(offset, tokens * width)) {
        idx::fail_damaged(
            index.prefix(),
            std::format("sequence {} has {} tokens at byte {}, but those before it end at byte {}", sequence,
                        length, offset, tokens * width));
      }
      tokens += length;
    }
  };

  LengthStatistics statistics;
  for (std::uint64_t document = 0; document < index.document_count(); ++document) {
    const auto end = static_cast<std::uint64_t>(index.document_bounds()[document + 1]);
    if (end < sequence || end > index.sequence_count()) {
      idx::fail_damaged(index.prefix(), std::format("the bounds of document {} are out of order", document));
    }
    const std::uint64_t start = tokens;
    advance_to(end);
    const std::uint64_t length = tokens - start;
    statistics.shortest = document == 0 ? length : std::min(statistics.shortest, length);
    statistics.longest = std::max(statistics.longest, length);
    const std::size_t bucket = std::bit_width(length);
    if (bucket >= statistics.histogram.size()) statistics.histogram.resize(bucket + 1);
    ++statistics.histogram[bucket];
  }
  statistics.tokens = tokens;
  advance_to(index.sequence_count());
  return statistics;
}

std::optional<IdRange> verify_contents(const IndexedDataset& dataset, const std::optional<Manifest>& manifest,
                                       std::optional<std::int64_t> vocab_size) {
  const DatasetIndex& index = dataset.index();
  const BlockChecksums* const blocks = index.checksums().get();
  if (blocks != nullptr) blocks->check_own_file();
  index.check_all();
  index.check_document_bounds();
  const std::string path = index.prefix() + ".bin";
  IdCheck ids(vocab_size.value_or(std::numeric_limits<std::int64_t>::max()));
  const Checksum scanned =
      scan_chunks(File::open(path), index.bin_bytes(), [&](std::uint64_t offset, auto bytes) {
        Checksum piece;
        blocks != nullptr ? blocks->check(PairFile::kBin, offset, bytes) : piece.append(bytes);
        visit_dtype(index.dtype(), [&]<typename T>(T) {
          if constexpr (std::is_integral_v<T>) {
            ids.add(offset / sizeof(T),
                    std::span(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)));
          }
        });
        return piece;
      });
  if (manifest) {
    Checksum idx;
    idx.append(index.bytes());
    // Blocks that all match add up to the checksum in their header.
    check_against_manifest(index.prefix(), idx, blocks != nullptr ? blocks->header().bin : scanned,
                           *manifest);
  }
  if (ids.first_bad) {
    throw Error(std::format(
        "{}: token {} has the id {}, which is outside {}", path, ids.first_bad->first, ids.first_bad->second,
        vocab_size ? std::format("the vocabulary of {}", *vocab_size) : "any vocabulary"));
  }
  return ids.range;
}

}  // namespace dcp
