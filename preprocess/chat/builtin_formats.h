// The built-in formats. Each gives the text of the template that docs/guides/chat.md names for it.
#pragma once

#include <memory>
#include <string>

#include "chat/chat_format.h"
#include "chat/omissions.h"

namespace dcp {

// Throws UsageError.
std::unique_ptr<ChatFormat> make_builtin_format(const std::string& name, const Tokenizer& tokenizer,
                                                const DropPolicy& policy);

}  // namespace dcp
