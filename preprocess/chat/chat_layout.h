// What the workers of a chat job share. It is immutable.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "chat/chat_format.h"
#include "chat/omissions.h"
#include "chat/records/record_reader.h"
#include "dcp/preprocess.h"

namespace dcp {

struct ChatLayout {
  // `options.chat` is `chat`. Throws UsageError.
  ChatLayout(const PreprocessOptions& options, const ChatOptions& chat, const Tokenizer& given_tokenizer);

  bool writes_bos() const { return bos_id || format->writes_bos(); }
  // Returns all that decides the result, other than the tokenizer.
  std::string identity() const;

  const Tokenizer& tokenizer;
  std::string format_name;  // It is empty for a template.
  RecordShape shape;
  DropPolicy policy;
  std::unique_ptr<const ChatFormat> format;
  // These are added to a conversation that lacks them.
  std::optional<std::int32_t> bos_id;
  std::optional<std::int32_t> eod_id;
};

}  // namespace dcp
