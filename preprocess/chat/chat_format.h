// A way to lay out a conversation as tokens: a built-in format, or a model's own template.
#pragma once

#include <memory>
#include <string>

#include "chat/records/conversation.h"
#include "chat/span_encoder.h"
#include "dcp/manifest.h"

namespace dcp {

// Each worker has its own writer.
class ConversationWriter {
 public:
  virtual ~ConversationWriter() = default;

  // Writes one of the record's conversations, and counts what it was allowed to leave out. Throws Error if
  // the record is bad.
  virtual void write(const ChatRecord& record, Conversation conversation, SpanEncoder& out,
                     NamedCounts& counts) = 0;
};

// A format is immutable, so the workers share it.
class ChatFormat {
 public:
  virtual ~ChatFormat() = default;

  virtual const ControlTokens& controls() const = 0;
  // Whether every conversation is known to open with the tokenizer's BOS.
  virtual bool writes_bos() const = 0;
  // Whether each system message opens a new conversation, as it does in Megatron.
  virtual bool splits_at_system() const = 0;
  // Whatever decides the result, other than the format's name and its control tokens.
  virtual std::string identity() const = 0;
  // The writer must not outlive the format.
  virtual std::unique_ptr<ConversationWriter> make_writer() const = 0;
};

}  // namespace dcp
