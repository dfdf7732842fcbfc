// Finds the conversation or the preference pair in a record, in any of the shapes that the manual lists.
//
// Thread safety: a reader belongs to one thread at a time.
#pragma once

#include <string>
#include <vector>

#include "chat/records/conversation.h"

namespace dcp {

struct RecordShape {
  std::string named_key;  // The key of the list of messages. If it is empty, the usual keys are tried.
  bool is_preference = false;

  // All the keys that are read of a record. The first one names the datasets.
  std::vector<std::string> keys() const;
};

class RecordReader {
 public:
  RecordReader(RecordShape shape, SpareMemory& spare);

  // `line` has ByteBuffer's padding. The result lasts until the next call. Throws BadRecord.
  const ChatRecord& read(std::string_view line);
  std::uint64_t replaced_surrogates() const { return tree_.replaced_surrogates(); }

 private:
  using Messages = std::vector<ChatMessage>;

  void read_chat(const JsonNode& root);
  void read_pair(const JsonNode& root);
  bool read_prompt(const JsonNode& root, Messages& out);
  void read_history(const JsonNode& history, Messages& out);
  void read_side(const JsonNode& value, std::string_view role, Messages& out);
  void read_list(const JsonNode& value, Messages& out);
  void add_system(const JsonNode& root, Messages& messages);
  const JsonNode& decoded(const JsonNode& value);
  const JsonNode* read_items(const JsonNode* value);

  const RecordShape shape_;
  const std::vector<std::string> keys_;
  JsonTree tree_;
  Messages messages_;
  Messages rejected_;
  ChatRecord record_;
};

}  // namespace dcp
