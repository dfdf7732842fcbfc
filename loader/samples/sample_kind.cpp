#include "samples/sample_kind.h"

#include "dcp/error.h"
#include "samples/chats/chat_kind.h"
#include "samples/documents/document_kind.h"
#include "samples/gpt/gpt_kind.h"

namespace dcp::index {
namespace {

template <typename Kind>
constexpr Kind kKind;

}  // namespace

const SampleKind& sample_kind_of(const DataOptions& options) {
  if (options.sft && options.use_varlen_dataset)
    throw UsageError("give either --sft or --use-varlen-dataset");
  if (options.sft) return kKind<ChatKind>;
  if (options.use_varlen_dataset) return kKind<DocumentKind>;
  return kKind<GptKind>;
}

}  // namespace dcp::index
