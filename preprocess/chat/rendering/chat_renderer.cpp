#include "chat/rendering/chat_renderer.h"

#include <algorithm>
#include <format>

#include "input/record.h"

namespace dcp {

ChatRenderer::ChatRenderer(const ChatTemplate& chat_template, const JobVariables& job)
    : template_(chat_template),
      job_(job),
      engine_(chat_template.parsed),
      input_(chat_template.parsed),
      check_(chat_template) {
  engine_.set_time(job.today);
  for (const auto& [name, text] : job.special_tokens) {
    if (template_.parsed.reads_variable(name)) special_tokens_.push_back({name, jinja::Value::string(text)});
  }
}

void ChatRenderer::set(std::string_view name, jinja::Value value) {
  const auto found = std::ranges::find(variables_, name, &jinja::Variable::name);
  if (found != variables_.end()) {
    found->value = value;
  } else {
    variables_.push_back({name, value});
  }
}

RenderedChat ChatRenderer::render(const ChatRecord& record, Conversation conversation, const InputForm& form,
                                  const DropPolicy& policy, NamedCounts& counts, bool adds_prompt) {
  try {
    input_.start(form);
    variables_ = special_tokens_;
    set("tools", jinja::Value::none());
    set("documents", jinja::Value::none());
    for (const JsonNode* object : {job_.given, record.variables}) {
      if (object == nullptr) continue;
      for (const JsonNode& member : object->items) {
        if (template_.parsed.reads_variable(member.key))
          set(member.key, input_.variable(member, object == job_.given));
      }
    }
    set("messages", input_.messages(conversation, policy.allows(Droppable::kCallContent)));
    if (record.tools != nullptr) set("tools", input_.tools(*record.tools));
    if (record.documents != nullptr) set("documents", input_.documents(*record.documents));
    set("add_generation_prompt", jinja::Value::boolean(adds_prompt));
    const RenderedChat chat{engine_.render(variables_), input_.fields(), conversation};
    check_.run(chat, form, policy, counts);
    return chat;
  } catch (const jinja::TemplateError& error) {
    throw BadRecord(std::format("the chat template failed at {:.400}", error.what()));
  }
}

std::string ChatRenderer::describe_variables(const ChatRecord& record) {
  static constexpr InputForm kAnyForm = {};
  std::string text;
  if (record.variables == nullptr) return text;
  input_.start(kAnyForm);
  for (const JsonNode& member : record.variables->items) {
    if (template_.parsed.reads_variable(member.key))
      text.append(member.key).append("=").append(input_.json_text(member)).append(" ");
  }
  return text;
}

}  // namespace dcp
