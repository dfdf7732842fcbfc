// Finds the conversations in a record, in any of the shapes that docs/chat.md lists.
//
// Thread safety: a reader belongs to one thread at a time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "dcp/chat.h"
#include "input/json/json_line.h"

namespace dcp {

class MessageReader {
 public:
  // `named_key` is the list of messages, or empty for the usual ones. With `plain_only`, a record is bad if
  // it has what the built-in formats would lose, such as tool calls.
  MessageReader(std::string named_key, bool plain_only, SpareMemory& spare);

  // All that is read of a record.
  static std::vector<std::string> keys(const std::string& named_key);

  // At least one, and none empty. They last until the next call. Throws BadRecord.
  std::span<const Conversation> read(std::string_view record);
  std::uint64_t replaced_surrogates() const { return replaced_surrogates_; }

 private:
  using Element = JsonLine::Element;

  std::optional<Element> find(Element object, std::string_view key) const;
  std::string_view text_of(Element string);
  void read_messages(Element root);
  void read_side(Element value, std::string_view key, std::string_view role);
  void read_list(Element list, std::string_view key, bool may_supervise);
  ChatMessage read_message(Element object);
  bool read_weight(Element weight) const;

  const std::string named_key_;
  const bool plain_only_;
  JsonLine json_;
  std::vector<ChatMessage> messages_;
  std::vector<Conversation> conversations_;
  std::uint64_t replaced_surrogates_ = 0;
};

}  // namespace dcp
