// The samples of --sft: each conversation is one sample, and a stored mask says which tokens count in the
// loss.
#pragma once

#include "samples/documents/document_kind.h"

namespace dcp::index {

class ChatKind : public DocumentKind {
 public:
  void examine(const IdxFile& idx, Source& source) const override;
  batch::Encoding encoding(const Job& job, const SetRequest& set, const Record& record) const override;

 protected:
  std::string_view name() const override { return "SFT"; }
  void add_samples(const DataOptions& options, const DocumentRange& range,
                   DocumentTable& table) const override;
};

}  // namespace dcp::index
