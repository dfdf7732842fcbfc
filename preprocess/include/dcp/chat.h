// How preprocess() lays out conversations (see docs/guides/chat.md): by the model's own Jinja template, or by
// a built-in format.
//
// Thread safety: these are plain values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dcp/loss_mask.h"
#include "dcp/tokenizer.h"

namespace dcp {

// If neither a format nor a template is given, the tokenizer's own template is used.
struct ChatOptions {
  std::string format;  // One of chat_format_names().
  // "tokenizer", the name of one of the tokenizer's templates, a file, or the text of a template.
  std::string chat_template = {};
  std::string template_variables = {};  // A JSON object, such as {"enable_thinking": false}.
  // What the format may leave out of a record, from droppable_names(). Any other omission makes a bad record.
  std::vector<std::string> allow_dropped = {};
  bool preference = false;  // Each record is a pair of a chosen and a rejected answer.
};

std::vector<std::string> chat_format_names();
std::vector<std::string> droppable_names();

struct SupervisionCounts {
  // Supervised tokens, apart from each conversation's first token.
  std::uint64_t tokens = 0;
  std::uint64_t unsupervised_conversations = 0;  // Conversations that have no such token.
};

}  // namespace dcp
