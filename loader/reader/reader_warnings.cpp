#include "dcp/batch_reader.h"
#include "job/warnings.h"
#include "reader/reader.h"

namespace dcp {

std::vector<std::string> BatchReader::warnings() const {
  const batch::OpenedSet& set = reader_->set();
  index::SetSummary summary{set.samples(), {}, set.rules.facts};
  for (const index::DatasetRecord& dataset : set.files.record().datasets)
    summary.documents.push_back(dataset.documents);
  std::vector<std::string> warnings = index::warnings_for(*set.job, set.set, summary);
  warnings.append_range(set.masked.warnings());
  return warnings;
}

}  // namespace dcp
