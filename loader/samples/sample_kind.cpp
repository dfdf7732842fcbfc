#include "samples/sample_kind.h"

#include "dcp/error.h"
#include "samples/chats/chat_kind.h"
#include "samples/documents/document_kind.h"
#include "samples/gpt/gpt_kind.h"
#include "samples/pairs/pair_kind.h"

namespace dcp::index {
namespace {

// A kind is never destroyed, since another thread may still read batches while the process exits.
template <typename Kind>
const SampleKind& instance() {
  static const Kind& kind = *new Kind;
  return kind;
}

}  // namespace

const SampleKind& sample_kind_of(const DataOptions& options) {
  if (options.sft && options.use_varlen_dataset)
    throw UsageError("give either --sft or --use-varlen-dataset");
  if (options.preference && options.use_varlen_dataset)
    throw UsageError("give either --preference or --use-varlen-dataset");
  if (options.preference) return instance<PairKind>();
  if (options.sft) return instance<ChatKind>();
  if (options.use_varlen_dataset) return instance<DocumentKind>();
  return instance<GptKind>();
}

}  // namespace dcp::index
