// The chat format that a model's own Jinja template defines.
#pragma once

#include <memory>

#include "chat/chat_format.h"
#include "chat/omissions.h"
#include "dcp/chat.h"

namespace dcp {

// With `appends_eod`, the caller ends each conversation with a stop token. Throws UsageError.
std::unique_ptr<ChatFormat> make_template_format(const ChatOptions& options, const Tokenizer& tokenizer,
                                                 const DropPolicy& policy, bool appends_eod);

}  // namespace dcp
