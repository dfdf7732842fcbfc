#include "chat/supervision.h"

#include <numeric>

#include "dcp/dataset_index.h"
#include "dcp/file_reader.h"

namespace dcp {

SupervisionCounts count_supervision(const std::vector<std::string>& mask_prefixes) {
  SupervisionCounts counts;
  std::vector<std::uint8_t> flags;
  for (const std::string& prefix : mask_prefixes) {
    const DatasetIndex index(prefix);
    File file = File::open(prefix + ".bin");
    file.expect_sequential_reads();
    const FileReader bin(std::move(file), Access::kMapped);
    std::uint64_t offset = 0;
    // A conversation is one sequence. One that has no tokens is a document without sequences.
    for (std::uint64_t document = 0; document < index.document_count(); ++document) {
      const auto [begin, end] = index.sequences_of(document);
      counts.unsupervised_conversations += begin == end ? 1 : 0;
    }
    for (std::uint64_t sequence = 0; sequence < index.sequence_count(); ++sequence) {
      flags.resize(index.lengths()[sequence]);
      bin.read(offset, std::as_writable_bytes(std::span(flags)));
      offset += flags.size();
      const std::uint32_t labels = flags.empty() ? 0 : std::accumulate(flags.begin() + 1, flags.end(), 0U);
      counts.tokens += labels;
      counts.unsupervised_conversations += labels == 0 ? 1 : 0;
    }
  }
  return counts;
}

}  // namespace dcp
