// The built-in layouts. Each gives the text of the template that docs/chat.md names for it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "chat/span_encoder.h"
#include "dcp/chat.h"

namespace dcp {

struct ChatFormat {
  std::vector<std::string> turn_tokens;
  bool writes_bos = false;
  // The roles are system (only first), user and assistant, and all have content. Throws BadRecord.
  std::function<void(Conversation, SpanEncoder&)> write;
};

// Throws UsageError.
ChatFormat make_chat_format(const std::string& name, const Tokenizer& tokenizer);

}  // namespace dcp
