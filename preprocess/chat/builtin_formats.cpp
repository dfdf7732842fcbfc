#include "chat/builtin_formats.h"

#include <boost/algorithm/string/erase.hpp>

#include <format>
#include <functional>

#include "chat/records/message_reader.h"
#include "chat/whitespace.h"
#include "dcp/chat.h"
#include "dcp/internal/joined.h"
#include "input/record.h"

namespace dcp {
namespace {

struct Layout {
  std::vector<std::string> turn_tokens;
  bool writes_bos = false;
  // The roles are system, user and assistant. Throws BadRecord.
  std::function<void(Conversation, SpanEncoder&)> write;
};

std::string_view content_of(const ChatMessage& message) { return message.content.value_or(""); }

void write_chatml(Conversation conversation, SpanEncoder& out) {
  for (const ChatMessage& message : conversation) {
    out.add_markup("<|im_start|>");
    out.add_text(message.role);
    out.add_text("\n");
    out.add_text(content_of(message), message.supervised);
    out.add_markup("<|im_end|>", message.supervised);
    out.add_text("\n");
  }
}

void write_llama3(Conversation conversation, SpanEncoder& out) {
  out.add_markup("<|begin_of_text|>");
  for (const ChatMessage& message : conversation) {
    out.add_markup("<|start_header_id|>");
    out.add_text(message.role);
    out.add_markup("<|end_header_id|>\n\n");
    out.add_text(strip(content_of(message)), message.supervised);
    out.add_markup("<|eot_id|>", message.supervised);
  }
}

// For layouts without a system role, where its text opens the first question and the roles must alternate.
void write_alternating(Conversation conversation, SpanEncoder& out, const auto& write_turn) {
  const std::size_t first = conversation[0].role == "system" ? 1 : 0;
  if (first == conversation.size())
    throw BadRecord("this chat format needs a user's message after the system's");
  for (std::size_t i = first; i < conversation.size(); ++i) {
    const bool is_user = conversation[i].role == "user";
    if (conversation[i].role != ((i - first) % 2 == 0 ? "user" : "assistant"))
      throw BadRecord("this chat format needs user and assistant to alternate, the user first");
    write_turn(conversation[i], is_user, [&] {
      if (i != 1 || first != 1) return;
      out.add_text(content_of(conversation[0]));
      out.add_text("\n\n");
    });
  }
}

void write_gemma(Conversation conversation, SpanEncoder& out) {
  out.add_markup("<bos>");
  write_alternating(conversation, out, [&](const ChatMessage& message, bool is_user, const auto& add_system) {
    out.add_markup(is_user ? "<start_of_turn>user\n" : "<start_of_turn>model\n");
    add_system();
    out.add_text(strip(content_of(message)), message.supervised);
    out.add_markup("<end_of_turn>", message.supervised);
    out.add_text("\n");
  });
}

// SentencePiece models and their older tokenizer.json files put a space after every control token themselves.
bool adds_space_after_tokens(const Tokenizer& tokenizer) {
  const std::unique_ptr<Encoder> encoder = tokenizer.make_encoder();
  const auto count = [&](std::string text) {
    const std::size_t size = text.size();
    TokenBuffer ids;
    encoder->encode_after_token({text.append(kTextPadding, '\0').data(), size}, ids);
    return ids.size();
  };
  return tokenizer.find_token("▁[") && count(" [") > count("[");
}

Layout make_mistral(const Tokenizer& tokenizer) {
  if (tokenizer.find_token("[INST]")) {
    throw UsageError(
        "--chat-format mistral is the layout of Mistral 7B v0.1 and v0.2. This tokenizer has [INST] as a "
        "token, so it is of a later model: use that model's own template (see docs/guides/chat.md)");
  }
  const std::string_view opening = adds_space_after_tokens(tokenizer) ? "[INST] " : " [INST] ";
  return {{"<s>", "</s>"}, true, [opening](Conversation conversation, SpanEncoder& out) {
            out.add_markup("<s>");
            write_alternating(conversation, out,
                              [&](const ChatMessage& message, bool is_user, const auto& add_system) {
                                out.add_text(is_user ? opening : " ", message.supervised);
                                add_system();
                                out.add_text(content_of(message), message.supervised);
                                out.add_markup(is_user ? " [/INST]" : "</s>", message.supervised);
                              });
          }};
}

void write_nemotron_h(Conversation conversation, SpanEncoder& out) {
  for (const ChatMessage& message : conversation) {
    if (message.role == "system") out.add_markup("<SPECIAL_10>System\n");
    if (message.role == "user") out.add_markup("<SPECIAL_11>User\n");
    out.add_text(strip(content_of(message)), message.supervised);
    out.add_text("\n", message.supervised);
    if (message.role == "user") out.add_markup("<SPECIAL_11>Assistant\n");
  }
}

void write_nemotron_nano(Conversation conversation, SpanEncoder& out) {
  for (const ChatMessage& message : conversation) {
    if (message.role == "assistant") {
      out.add_markup("<SPECIAL_11>Assistant\n");
      out.add_text(strip(content_of(message)), message.supervised);
      out.add_markup("\n<SPECIAL_12>\n", message.supervised);
      continue;
    }
    std::string content(content_of(message));
    for (const std::string_view command : {"/think", "/no_think"}) {
      if (content.contains(command)) content = boost::erase_all_copy(content, command);
    }
    out.add_markup(message.role == "system" ? "<SPECIAL_10>System\n" : "<SPECIAL_11>User\n");
    out.add_text(strip(content));
    out.add_text("\n");
  }
}

// megatron-core 0.19 supervises the prompts too, and later releases do not.
template <bool kSupervisesPrompts>
void write_identity(Conversation conversation, SpanEncoder& out) {
  for (const ChatMessage& message : conversation) {
    out.add_text(content_of(message), message.role == "assistant" ? message.supervised : kSupervisesPrompts);
  }
}

Layout find_layout(const std::string& name, const Tokenizer& tokenizer) {
  if (name == "chatml") return {{"<|im_start|>", "<|im_end|>"}, false, write_chatml};
  if (name == "llama3")
    return {
        {"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"}, true, write_llama3};
  if (name == "gemma") return {{"<bos>", "<start_of_turn>", "<end_of_turn>"}, true, write_gemma};
  if (name == "mistral") return make_mistral(tokenizer);
  if (name == "nemotron-h-aligned") return {{"<SPECIAL_10>", "<SPECIAL_11>"}, false, write_nemotron_h};
  if (name == "nemotron-nano-v2")
    return {{"<SPECIAL_10>", "<SPECIAL_11>", "<SPECIAL_12>"}, false, write_nemotron_nano};
  if (name == "identity") return {{}, false, write_identity<true>};
  if (name == "identity-masked") return {{}, false, write_identity<false>};
  throw UsageError(std::format("--chat-format must be one of {}", joined(chat_format_names(), ", ")));
}

// A built-in format has a place only for the text of system, user and assistant messages.
void check_plain(const ChatMessage& message, const DropPolicy& policy, NamedCounts& counts) {
  const auto cause = [&](const std::string& what) {
    return std::format("{} has {}, which needs the model's own template in place of --chat-format",
                       message.place(), what);
  };
  if (message.role != "user" && message.role != "assistant" && message.role != "system")
    throw BadRecord(cause(std::format("the role {:?}", message.role.substr(0, 40))));
  if (!message.calls.empty()) throw BadRecord(cause("\"tool_calls\""));
  if (!message.reasoning.empty())
    policy.drop(Droppable::kReasoning, cause(std::format("reasoning in \"{}\"", message.reasoning_key)),
                counts);
  if (message.stored == nullptr) return;
  for (const JsonNode& member : message.stored->items) {
    if (!must_be_rendered(member)) continue;
    const std::string what = cause(std::format("\"{}\"", member.key));
    if (member.key != "tools" && member.key != "functions") throw BadRecord(what);
    policy.drop(Droppable::kTools, what, counts);
  }
}

class BuiltinWriter final : public ConversationWriter {
 public:
  BuiltinWriter(const Layout& layout, const DropPolicy& policy) : layout_(layout), policy_(policy) {}

  void write(const ChatRecord& record, Conversation conversation, SpanEncoder& out,
             NamedCounts& counts) override {
    for (const ChatMessage& message : conversation) check_plain(message, policy_, counts);
    drop_all(record.tools, Droppable::kTools, "tools", counts);
    drop_all(record.documents, Droppable::kDocuments, "documents", counts);
    layout_.write(conversation, out);
  }

 private:
  void drop_all(const JsonNode* list, Droppable kind, std::string_view key, NamedCounts& counts) const {
    if (list == nullptr) return;
    const std::string cause = std::format(
        "the record has \"{}\", which needs the model's own template in place of --chat-format", key);
    for (std::size_t i = 0; i < list->items.size(); ++i) policy_.drop(kind, cause, counts);
  }

  const Layout& layout_;
  const DropPolicy& policy_;
};

class BuiltinFormat final : public ChatFormat {
 public:
  BuiltinFormat(const std::string& name, const Tokenizer& tokenizer, const DropPolicy& policy)
      : layout_(find_layout(name, tokenizer)), controls_(tokenizer, layout_.turn_tokens), policy_(policy) {}

  const ControlTokens& controls() const override { return controls_; }
  bool writes_bos() const override { return layout_.writes_bos; }
  bool splits_at_system() const override { return true; }
  std::string identity() const override { return ""; }
  std::unique_ptr<ConversationWriter> make_writer() const override {
    return std::make_unique<BuiltinWriter>(layout_, policy_);
  }

 private:
  const Layout layout_;
  const ControlTokens controls_;
  const DropPolicy policy_;
};

}  // namespace

std::vector<std::string> chat_format_names() {
  return {"chatml",           "llama3",   "gemma",          "mistral", "nemotron-h-aligned",
          "nemotron-nano-v2", "identity", "identity-masked"};
}

std::unique_ptr<ChatFormat> make_builtin_format(const std::string& name, const Tokenizer& tokenizer,
                                                const DropPolicy& policy) {
  return std::make_unique<BuiltinFormat>(name, tokenizer, policy);
}

}  // namespace dcp
