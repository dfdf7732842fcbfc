// The samples of --preference. Each document has two sequences, the conversation with the chosen answer and
// the one with the rejected answer. They become two neighbouring samples, which are kept, cut or dropped
// together.
#pragma once

#include "samples/documents/document_kind.h"

namespace dcp::index {

class PairKind final : public DocumentKind {
 public:
  Traits traits() const override;
  void check_options(const DataOptions& options) const override;
  void examine(const IdxFile& idx, Source& source) const override;
  batch::Encoding encoding(const Job& job, const SetRequest& set, const Record& record) const override;

 protected:
  std::string_view name() const override { return "preference pairs"; }
  void add_samples(const DataOptions& options, const DocumentRange& range,
                   DocumentTable& table) const override;
};

}  // namespace dcp::index
