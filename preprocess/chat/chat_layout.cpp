#include "chat/chat_layout.h"

#include <format>

#include "chat/builtin_formats.h"
#include "chat/rendering/template_format.h"

namespace dcp {
namespace {

RecordShape shape_of_records(const PreprocessOptions& options, const ChatOptions& chat) {
  const bool names_key = options.json_keys != PreprocessOptions().json_keys;
  if (chat.preference && names_key)
    throw UsageError(
        R"(--json-keys cannot go with --preference, which reads "prompt", "chosen" and "rejected")");
  if (options.json_keys.size() != 1)
    throw UsageError("with --sft, --json-keys takes one key: the list of messages");
  return {names_key ? options.json_keys[0] : "", chat.preference};
}

std::unique_ptr<ChatFormat> make_format(const PreprocessOptions& options, const ChatOptions& chat,
                                        const Tokenizer& tokenizer, const DropPolicy& policy) {
  if (chat.format.empty()) return make_template_format(chat, tokenizer, policy, options.append_eod);
  if (!chat.chat_template.empty()) throw UsageError("give either --chat-format or --chat-template, not both");
  if (!chat.template_variables.empty() && chat.template_variables != "{}")
    throw UsageError("--chat-template-kwargs is for a chat template, and cannot go with --chat-format");
  return make_builtin_format(chat.format, tokenizer, policy);
}

}  // namespace

ChatLayout::ChatLayout(const PreprocessOptions& options, const ChatOptions& chat,
                       const Tokenizer& given_tokenizer)
    : tokenizer(given_tokenizer),
      format_name(chat.format),
      shape(shape_of_records(options, chat)),
      policy(chat.allow_dropped),
      format(make_format(options, chat, tokenizer, policy)),
      bos_id(options.prepend_bos ? tokenizer.info().bos_id : std::nullopt),
      eod_id(options.append_eod ? tokenizer.info().eod_id : std::nullopt) {}

// With a built-in format and no newer option this is the first release's text, so that its jobs can be
// resumed.
std::string ChatLayout::identity() const {
  return std::format("\nchat 1 {} {} {}\n{}\n{}{}{}", format_name, bos_id.value_or(-1), eod_id.value_or(-1),
                     format->controls().identity(), format->identity(), policy.identity(),
                     shape.is_preference ? "\npreference" : "");
}

}  // namespace dcp
