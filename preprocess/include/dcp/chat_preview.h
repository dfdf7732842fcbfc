// Shows what a chat job would make of its first records, before the job is run. It writes no dataset.
//
// Thread safety: calls may run at once and share a tokenizer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dcp/preprocess.h"

namespace dcp {

struct MaskedConversation {
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> loss_mask;  // 0 or 1 for each id.
};

struct ChatPreview {
  struct Entry {
    std::string place;  // The file and the line.
    // A preference pair has the chosen conversation and then the rejected one. A bad record has none.
    std::vector<MaskedConversation> conversations = {};
    std::string error = {};  // Why the record is bad.
  };
  std::vector<Entry> records;
  std::vector<std::string> notes;
};

// `options.chat` must be set. The options that concern the output are ignored.
ChatPreview preview_chats(const PreprocessOptions& options, const Tokenizer& tokenizer,
                          std::size_t max_records);

}  // namespace dcp
