// The samples of --sft: each conversation is one sample, and a stored mask says which tokens count in the
// loss.
// A blend may also have datasets without a mask. They are plain text, in which every token counts.
#pragma once

#include "samples/documents/document_kind.h"

namespace dcp::index {

class ChatKind final : public DocumentKind {
 public:
  void examine(const IdxFile& idx, Source& source) const override;
  std::unique_ptr<DatasetPlanner> make_planner(const Job& job, std::span<const SetRequest> sets,
                                               const Sources& sources) const override;
  batch::Encoding encoding(const Job& job, const SetRequest& set, const Record& record) const override;

 protected:
  std::string_view name() const override { return "SFT"; }
  void add_samples(const DataOptions& options, const DocumentRange& range,
                   DocumentTable& table) const override;
};

}  // namespace dcp::index
