#include "chat/chat_encoder.h"

#include <algorithm>
#include <limits>

#include "chat/message_reader.h"
#include "input/record.h"

namespace dcp {

ChatEncoder::ChatEncoder(const ChatLayout& layout, Encoder& encoder, SpareMemory& spare)
    : layout_(layout),
      reader_(std::make_unique<MessageReader>(layout.messages_key, !layout.renderer, spare)),
      spans_(layout.tokenizer, layout.controls, encoder, chats_) {}

ChatEncoder::~ChatEncoder() = default;

void ChatEncoder::add_conversation(const auto& write) {
  TokenBuffer& ids = chats_.ids;
  const std::size_t first = ids.size();
  spans_.start();
  write();
  spans_.finish();
  if (layout_.bos_id && ids.size() > first && ids.ids()[first] != *layout_.bos_id) {
    ids.push_back(*layout_.bos_id);
    std::ranges::rotate(ids.ids().subspan(first), ids.ids().end() - 1);
    chats_.flags.insert(first, 1, '\0');
  }
  if (layout_.eod_id && ids.size() > first && ids.ids().back() != *layout_.eod_id) {
    ids.push_back(*layout_.eod_id);
    chats_.flags += chats_.flags.back();
  }
  if (ids.size() - first >= std::numeric_limits<std::int32_t>::max())
    throw BadRecord("a conversation has 2^31 tokens or more");
  chats_.lengths.push_back(static_cast<std::int32_t>(ids.size() - first));
}

const EncodedChats& ChatEncoder::encode(std::string_view record) {
  constexpr std::size_t kMostKeptIds = 1 << 20;
  if (chats_.ids.capacity() > kMostKeptIds) chats_ = {};
  chats_.ids.truncate(0);
  chats_.flags.clear();
  chats_.lengths.clear();
  const std::span<const Conversation> conversations = reader_->read(record);
  chats_.replaced_surrogates = reader_->replaced_surrogates();
  try {
    if (layout_.renderer) {
      for (const std::vector<ChatSpan>& rendered : layout_.renderer->render(record, conversations)) {
        add_conversation([&] {
          for (const ChatSpan& span : rendered) spans_.add_markup(span.text, span.supervised);
        });
      }
    } else {
      for (const Conversation conversation : conversations)
        add_conversation([&] { layout_.format.write(conversation, spans_); });
    }
  } catch (const Error& error) {
    throw BadRecord(error.what());
  }
  return chats_;
}

}  // namespace dcp
