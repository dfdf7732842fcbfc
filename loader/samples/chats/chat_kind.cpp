#include "samples/chats/chat_kind.h"

#include "dcp/error.h"
#include "samples/chats/loss_mask_reader.h"

namespace dcp::index {

void ChatKind::examine(const IdxFile& idx, Source& source) const {
  check_documents_cover_sequences(idx, source);
  const std::string mask = loss_mask_prefix(source.location) + ".bin";
  source.mask_status = file_status(mask);
  if (!source.mask_status) {
    throw Error(mask +
                ": --sft needs this loss mask. Make the data with dcp-preprocess --sft, or give "
                "--use-varlen-dataset");
  }
}

batch::Encoding ChatKind::encoding(const Job&, const SetRequest&, const Record&) const {
  return batch::Encoding::kFlagged;
}

void ChatKind::add_samples(const DataOptions& options, const DocumentRange& range,
                           DocumentTable& table) const {
  LossMaskReader mask(range.source, range.index);
  add_documents(options, range, table,
                [&](std::int64_t first, std::int64_t size) { return mask.count(first, size); });
}

}  // namespace dcp::index
