// Turns a record into the ids and loss flags of its conversations.
//
// Thread safety: it holds buffers and belongs to one worker.
#pragma once

#include <memory>
#include <string_view>

#include "chat/chat_layout.h"

namespace dcp {

class ChatEncoder {
 public:
  ChatEncoder(const ChatLayout& layout, Encoder& encoder, SpareMemory& spare);

  // `line` is JSON with ByteBuffer's padding. Throws BadRecord. The result lasts until the next call.
  const EncodedChats& encode(std::string_view line);
  std::uint64_t ignored_count() const { return spans_.ignored_count(); }

 private:
  void add_pieces(const ChatRecord& record, Conversation whole);
  void add_conversation(const ChatRecord& record, Conversation conversation);

  const ChatLayout& layout_;
  RecordReader reader_;
  std::unique_ptr<ConversationWriter> writer_;
  EncodedChats chats_;
  SpanEncoder spans_;
};

}  // namespace dcp
