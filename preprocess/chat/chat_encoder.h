// Records to the ids and loss flags of their conversations.
//
// Thread safety: it holds buffers and belongs to one worker.
#pragma once

#include <memory>
#include <string_view>

#include "chat/chat_layout.h"
#include "dcp/internal/byte_buffer.h"

namespace dcp {

class MessageReader;

class ChatEncoder {
 public:
  ChatEncoder(const ChatLayout& layout, Encoder& encoder, SpareMemory& spare);
  ~ChatEncoder();

  // `record` is JSON with ByteBuffer's padding. Throws BadRecord. The result lasts until the next call.
  const EncodedChats& encode(std::string_view record);
  std::uint64_t ignored_count() const { return spans_.ignored_count(); }

 private:
  void add_conversation(const auto& write);

  const ChatLayout& layout_;
  std::unique_ptr<MessageReader> reader_;
  EncodedChats chats_;
  SpanEncoder spans_;
};

}  // namespace dcp
