#include "chat/chat_layout.h"

#include <format>

#include "chat/message_reader.h"

namespace dcp {
namespace {

std::string named_key(const PreprocessOptions& options) {
  if (options.json_keys.size() != 1)
    throw UsageError("with --sft, --json-keys takes one key: the list of messages");
  return options.json_keys == PreprocessOptions().json_keys ? "" : options.json_keys[0];
}

std::unique_ptr<ChatRenderer> make_renderer(const ChatOptions& chat, const Tokenizer& tokenizer) {
  if (!chat.make_renderer) return nullptr;
  if (!chat.format.empty()) throw UsageError("give either a chat format or a chat template, not both");
  return chat.make_renderer(tokenizer);
}

}  // namespace

ChatLayout::ChatLayout(const PreprocessOptions& options, const Tokenizer& given_tokenizer)
    : tokenizer(given_tokenizer),
      format_name(options.chat.value_or(ChatOptions{}).format),
      messages_key(named_key(options)),
      renderer(make_renderer(options.chat.value_or(ChatOptions{}), tokenizer)),
      format(renderer ? ChatFormat{} : make_chat_format(format_name, tokenizer)),
      controls(tokenizer, renderer ? renderer->turn_tokens() : format.turn_tokens),
      bos_id(options.prepend_bos ? tokenizer.info().bos_id : std::nullopt),
      eod_id(options.append_eod ? tokenizer.info().eod_id : std::nullopt) {}

std::vector<std::string> ChatLayout::keys() const { return MessageReader::keys(messages_key); }

std::string ChatLayout::identity() const {
  return std::format("\nchat 1 {} {} {}\n{}\n{}", format_name, bos_id.value_or(-1), eod_id.value_or(-1),
                     controls.identity(), renderer ? renderer->identity() : "");
}

}  // namespace dcp
