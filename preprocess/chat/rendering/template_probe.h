// Learns a template's habits by rendering small trial conversations: the form in which it wants its input,
// and what it writes around an answer.
//
// Thread safety: a probe belongs to one thread at a time.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "chat/records/record_reader.h"
#include "chat/rendering/answer_finder.h"
#include "chat/rendering/chat_renderer.h"

namespace dcp {

// What a record has beside its messages. A template may behave differently for each such setting.
struct RecordSetting {
  bool has_tools = false;
  bool has_documents = false;
  const JsonNode* variables = nullptr;
};

struct TemplateProfile {
  InputForm form;
  AnswerMarkers markers;
};

class TemplateProbe {
 public:
  // Throws BadRecord if the template cannot render a plain conversation in this setting.
  TemplateProbe(ChatRenderer& renderer, const RecordSetting& setting);

  // Returns the tokens that delimit turns. DeepSeek's <｜User｜>, for one, does that and is not marked as
  // special.
  std::vector<std::string> find_turn_tokens(const Tokenizer& tokenizer, const JobVariables& job);
  TemplateProfile find_profile(const ControlTokens& controls, std::optional<std::int32_t> eos_id);

 private:
  using Messages = std::initializer_list<std::string_view>;
  struct Trial {
    std::string text;
    std::vector<Turn> turns;
    NamedCounts counts;
    bool has_repr = false;  // A list or a dict of the record was printed in Python's notation.

    std::string_view between(std::size_t begin, std::size_t end) const {
      return std::string_view(text).substr(begin, end - begin);
    }
    // Returns the last turn of the message that is this far from the end.
    const Turn& turn_from_end(std::size_t distance) const;
  };

  std::optional<Trial> attempt(Messages messages, const InputForm& form, bool adds_prompt = false);
  Trial require(Messages messages, bool adds_prompt = false);
  bool works(Messages messages, const InputForm& form);
  bool try_plain_form();
  void find_call_form();
  void refine_call_form();
  void find_content_forms();
  void find_reasoning_form();
  void find_confused_roles();
  void find_closing(const ControlTokens& controls, AnswerMarkers& markers);
  AnswerMarkers::Header find_header(const Trial& whole, const Trial& prompt, bool has_prompt) const;

  ChatRenderer& renderer_;
  const RecordSetting setting_;
  const DropPolicy policy_;
  SpareMemory spare_;
  RecordReader reader_;
  InputForm form_;
  std::string_view opening_;  // A system message, for a template that needs one.
  std::string error_;         // Why the last attempt failed.
};

}  // namespace dcp
