#include "job/sources/sequence_counts.h"

#include <format>

#include "dcp/error.h"
#include "dcp/internal/stored_json.h"

namespace dcp::index {

SequenceCounts::SequenceCounts(std::string path) : path_(std::move(path)) {
  if (!file_status(path_)) return;
  try {
    parse_stored_json(read_file(path_)).get_to(counts_);
  } catch (const StoredJson::exception& error) {
    throw Error(std::format("{}: expected a JSON object of prefix: [sequences, documents + 1]: {}", path_,
                            error.what()));
  }
}

std::optional<std::string> SequenceCounts::problem_with(const std::string& prefix,
                                                        const IdxLayout& layout) const {
  const auto found = counts_.find(prefix);
  if (found == counts_.end()) return std::format("{} has no entry for {}", path_, prefix);
  const auto [sequences, bounds] = found->second;
  if (sequences == layout.sequences && bounds == layout.document_bounds) return std::nullopt;
  return std::format("{} gives [{}, {}] for {}, whose index has [{}, {}]", path_, sequences, bounds, prefix,
                     layout.sequences, layout.document_bounds);
}

void SequenceCounts::set(const std::string& prefix, const IdxLayout& layout) {
  counts_[prefix] = {layout.sequences, layout.document_bounds};
}

void SequenceCounts::write() const {
  create_directories(directory_of(path_));
  write_file_atomically(path_, StoredJson(counts_).dump(-1, ' ', /*ensure_ascii=*/true) + "\n");
}

}  // namespace dcp::index
