// Shows conversations with their supervised spans marked.
#pragma once

#include <span>

#include "common/json_text.h"
#include "dcp/chat_preview.h"

namespace dcp::tools {

// Prints each conversation. A supervised span is green on a terminal, and is between [[ and ]] anywhere else.
// Without a tokenizer, the ids are printed. With `is_pair`, the two conversations get the headings "chosen"
// and "rejected".
void print_masked(std::span<const MaskedConversation> conversations, const Tokenizer* tokenizer,
                  bool is_pair);

// Returns a list with "tokens", "loss_mask" and "spans" for each conversation.
Json describe_masked(std::span<const MaskedConversation> conversations, const Tokenizer* tokenizer);

}  // namespace dcp::tools
