// What the workers of a chat job share. It is immutable.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/formats.h"
#include "dcp/preprocess.h"

namespace dcp {

struct ChatLayout {
  // Throws UsageError.
  ChatLayout(const PreprocessOptions& options, const Tokenizer& given_tokenizer);

  // The keys that a record may use. The first names the datasets.
  std::vector<std::string> keys() const;
  bool writes_bos() const { return bos_id || format.writes_bos; }
  // All that decides the result, beside the tokenizer.
  std::string identity() const;

  const Tokenizer& tokenizer;
  std::string format_name;
  std::string messages_key;  // Empty unless the user named one.
  // Either of these two.
  std::unique_ptr<const ChatRenderer> renderer;
  ChatFormat format;
  ControlTokens controls;
  // Added to a conversation that lacks them.
  std::optional<std::int32_t> bos_id;
  std::optional<std::int32_t> eod_id;
};

}  // namespace dcp
