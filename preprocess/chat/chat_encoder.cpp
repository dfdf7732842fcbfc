#include "chat/chat_encoder.h"

#include <algorithm>
#include <limits>

#include "input/record.h"

namespace dcp {

ChatEncoder::ChatEncoder(const ChatLayout& layout, Encoder& encoder, SpareMemory& spare)
    : layout_(layout),
      reader_(layout.shape, spare),
      writer_(layout.format->make_writer()),
      spans_(layout.tokenizer, layout.format->controls(), encoder, chats_) {}

const EncodedChats& ChatEncoder::encode(std::string_view line) {
  constexpr std::size_t kMaxKeptIds = 1 << 20;
  if (chats_.ids.capacity() > kMaxKeptIds) chats_ = {};
  chats_.ids.truncate(0);
  chats_.flags.clear();
  chats_.lengths.clear();
  chats_.counts.clear();
  const ChatRecord& record = reader_.read(line);
  chats_.replaced_surrogates = reader_.replaced_surrogates();
  if (record.has_unused_system) {
    layout_.policy.drop(Droppable::kSystem, "\"system\" would be left out, since the messages have their own",
                        chats_.counts);
  }
  // A side of a preference pair must stay one sequence.
  const bool splits = layout_.format->splits_at_system() && !layout_.shape.is_preference;
  try {
    for (const Conversation conversation : record.conversations)
      splits ? add_pieces(record, conversation) : add_conversation(record, conversation);
  } catch (const Error& error) {
    throw BadRecord(error.what());
  }
  if (layout_.shape.is_preference && std::ranges::contains(chats_.lengths, 0))
    throw BadRecord("one side of the pair has no tokens");
  return chats_;
}

void ChatEncoder::add_pieces(const ChatRecord& record, Conversation whole) {
  for (auto first = whole.begin(); first != whole.end();) {
    const auto end = std::ranges::find(first + 1, whole.end(), "system", &ChatMessage::role);
    const Conversation piece(std::exchange(first, end), end);
    if (piece.size() < whole.size() && !std::ranges::contains(piece, "user", &ChatMessage::role))
      ++chats_.counts[kConversationsWithoutUser];
    add_conversation(record, piece);
  }
}

void ChatEncoder::add_conversation(const ChatRecord& record, Conversation conversation) {
  TokenBuffer& ids = chats_.ids;
  const std::size_t first = ids.size();
  spans_.start();
  writer_->write(record, conversation, spans_, chats_.counts);
  spans_.finish();
  // TRL scores a completion to the end of its text, which includes the line break after the stop token.
  if (layout_.shape.is_preference && conversation.back().supervised) {
    const std::span flags = std::span(chats_.flags).subspan(first);
    const auto last_answer = std::ranges::find_last(flags, '\1');
    std::ranges::fill(last_answer, '\1');
  }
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

}  // namespace dcp
