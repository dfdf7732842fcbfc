// Renders one conversation with one template, as transformers' apply_chat_template does.
//
// Thread safety: a renderer belongs to one thread at a time.
#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "chat/rendering/completeness.h"

namespace dcp {

// The variables that are the same for every record of a job.
struct JobVariables {
  std::map<std::string, std::string> special_tokens;
  const JsonNode* given = nullptr;  // An object, if the user gave one.
  std::tm today = {};
};

class ChatRenderer {
 public:
  // Both must outlive the renderer.
  ChatRenderer(const ChatTemplate& chat_template, const JobVariables& job);

  // Renders and checks that nothing is lost which the policy does not allow. Throws BadRecord. The result
  // lasts until the next call.
  RenderedChat render(const ChatRecord& record, Conversation conversation, const InputForm& form,
                      const DropPolicy& policy, NamedCounts& counts, bool adds_prompt = false);
  // Returns those of the record's variables that the template reads, as text. It ends the last result's life.
  std::string describe_variables(const ChatRecord& record);

  const ChatTemplate& chat_template() const { return template_; }

 private:
  void set(std::string_view name, jinja::Value value);

  const ChatTemplate& template_;
  const JobVariables& job_;
  jinja::Renderer engine_;
  TemplateInput input_;
  CompletenessCheck check_;
  std::vector<jinja::Variable> special_tokens_;
  std::vector<jinja::Variable> variables_;
};

}  // namespace dcp
