#include "chat/rendering/template_probe.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "chat/whitespace.h"
#include "input/record.h"

namespace dcp {
namespace {

// The trial messages. Mistral's templates need ids of nine characters.
constexpr std::string_view kSystem = R"({"role": "system", "content": "Some text"})";
constexpr std::string_view kQuestion = R"({"role": "user", "content": "First question"})";
constexpr std::string_view kAnswer = R"({"role": "assistant", "content": "Some text"})";
constexpr std::string_view kNextQuestion = R"({"role": "user", "content": "Second question"})";
constexpr std::string_view kNextAnswer = R"({"role": "assistant", "content": "Second answer"})";
constexpr std::string_view kResult =
    R"({"role": "tool", "name": "tide", "tool_call_id": "a1b2c3d4e", "content": "Some text"})";
constexpr std::string_view kObjectResult =
    R"({"role": "tool", "name": "tide", "tool_call_id": "a1b2c3d4e", "content": {"time": "noon"}})";
constexpr std::string_view kReasonedAnswer =
    R"({"role": "assistant", "content": "An answer", "reasoning_content": "A thought"})";
constexpr std::string_view kTools = R"("tools": [{"type": "function", "function": {"name": "tide",
    "description": "Finds the tide.", "parameters": {"type": "object", "required": ["port"],
    "properties": {"port": {"type": "string", "description": "The port."}}}}}], )";
constexpr std::string_view kDocuments = R"("documents": [{"title": "Tides", "text": "At noon."}], )";

std::string call_message(std::string_view more_members = {}) {
  return std::format(R"({{"role": "assistant", {} "tool_calls": [{{"id": "a1b2c3d4e", "type": "function",
      "function": {{"name": "tide", "arguments": {{"port": "Dover"}}}}}}]}})",
                     more_members);
}

std::string message_with_parts(std::string_view role) {
  return std::format(R"({{"role": "{}", "name": "tide", "tool_call_id": "a1b2c3d4e",
      "content": [{{"type": "text", "text": "One"}}, {{"type": "text", "text": "Two"}}]}})",
                     role);
}

// Returns the added tokens that the text spells, in order.
std::vector<const AddedToken*> find_added_tokens(std::string_view text, std::span<const AddedToken> added) {
  std::vector<const AddedToken*> present;
  for (const AddedToken& token : added) {
    if (text.contains(token.text) && !strip(token.text).empty()) present.push_back(&token);
  }
  std::ranges::sort(present, std::greater(), [](const AddedToken* token) { return token->text.size(); });
  std::vector<const AddedToken*> found;
  while (!text.empty()) {
    const auto token =
        std::ranges::find_if(present, [&](const AddedToken* t) { return text.starts_with(t->text); });
    if (token != present.end()) found.push_back(*token);
    text.remove_prefix(token != present.end() ? (*token)->text.size() : 1);
  }
  return found;
}

}  // namespace

const Turn& TemplateProbe::Trial::turn_from_end(std::size_t distance) const {
  const auto message_of = [](const Turn& turn) {
    return turn.message == Field::kNoMessage ? 0 : turn.message;
  };
  const std::uint32_t wanted = std::ranges::max(turns | std::views::transform(message_of)) - distance;
  // The trial passed the check that nothing is lost, so each of its messages has a turn.
  return std::ranges::find_last(turns, wanted, &Turn::message).front();
}

TemplateProbe::TemplateProbe(ChatRenderer& renderer, const RecordSetting& setting)
    : renderer_(renderer), setting_(setting), policy_({"tools", "documents"}), reader_({}, spare_) {
  std::string first_error;
  for (const std::string_view opening : {std::string_view(), kSystem}) {
    for (const bool wraps_text : {false, true}) {
      opening_ = opening;
      form_.content.fill({.wraps_text = wraps_text});
      if (try_plain_form()) return;
      if (first_error.empty()) first_error = error_;
    }
  }
  throw BadRecord("on a plain conversation, " + first_error);
}

std::optional<TemplateProbe::Trial> TemplateProbe::attempt(Messages messages, const InputForm& form,
                                                           bool adds_prompt) {
  std::string line = std::format(R"({{{}{}"messages": [)", setting_.has_tools ? kTools : "",
                                 setting_.has_documents ? kDocuments : "");
  if (!opening_.empty() && *messages.begin() == kQuestion) line.append(opening_).append(",");
  for (const std::string_view message : messages) line.append(message).append(",");
  line.back() = ']';
  line += '}';
  const std::size_t size = line.size();
  line.append(ByteBuffer::kPadding, ' ');
  try {
    ChatRecord record = reader_.read({line.data(), size});
    record.variables = setting_.variables;
    Trial trial;
    const RenderedChat chat =
        renderer_.render(record, record.conversations[0], form, policy_, trial.counts, adds_prompt);
    trial.text = chat.output.text;
    find_turns(chat, trial.turns);
    trial.has_repr = std::ranges::any_of(chat.output.spans, [&](const jinja::Span& span) {
      return span.form == jinja::Form::kRepr && chat.fields[span.origin].message != Field::kNoMessage;
    });
    return trial;
  } catch (const BadRecord& fault) {
    error_ = fault.what();
    return std::nullopt;
  }
}

TemplateProbe::Trial TemplateProbe::require(Messages messages, bool adds_prompt) {
  std::optional<Trial> trial = attempt(messages, form_, adds_prompt);
  if (!trial) throw BadRecord("on a plain conversation, " + error_);
  return std::move(*trial);
}

bool TemplateProbe::works(Messages messages, const InputForm& form) {
  const std::optional<Trial> trial = attempt(messages, form);
  return trial && !trial->has_repr;
}

// Also finds the shape of the tools, since the wrong one can make every conversation fail.
bool TemplateProbe::try_plain_form() {
  // A shape scores 1 if the template runs on it, and 2 if it writes the tool as well.
  const auto score = [&](InputForm::Shape shape) {
    form_.tools = shape;
    const std::optional<Trial> trial = attempt({kQuestion, kAnswer, kNextQuestion, kNextAnswer}, form_);
    return !trial || trial->has_repr ? 0 : trial->counts.contains("dropped_tools") ? 1 : 2;
  };
  const int nested = score(InputForm::Shape::kNested);
  const int flat = setting_.has_tools ? score(InputForm::Shape::kFlat) : nested;
  form_.tools = nested == flat  ? InputForm::Shape::kAsGiven
                : nested > flat ? InputForm::Shape::kNested
                                : InputForm::Shape::kFlat;
  return nested > 0 || flat > 0;
}

std::vector<std::string> TemplateProbe::find_turn_tokens(const Tokenizer& tokenizer,
                                                         const JobVariables& job) {
  std::vector<AddedToken> added(std::from_range, tokenizer.added_tokens());
  // A SentencePiece model does not list these among its added tokens.
  for (const char* name : {"bos_token", "eos_token"}) {
    const auto text = job.special_tokens.find(name);
    if (text != job.special_tokens.end() && tokenizer.find_token(text->second))
      added.push_back({.text = text->second, .special = true});
  }
  const Trial trial = require({kQuestion, kAnswer, kNextQuestion, kNextAnswer});
  const auto gap_after = [&](std::size_t distance) {
    const Turn& turn = trial.turn_from_end(distance);
    return find_added_tokens(
        trial.between(turn.last, &turn == &trial.turns.back() ? trial.text.size() : (&turn + 1)->first),
        added);
  };
  std::set<std::string> tokens;
  for (const AddedToken* token : gap_after(2)) tokens.insert(token->text);
  // What follows the first token after a question may belong to the answer, as <think> does.
  for (const AddedToken* token : gap_after(1) | std::views::take(1)) tokens.insert(token->text);
  for (const auto& outer : {find_added_tokens(trial.between(0, trial.turns[0].first), added), gap_after(0)}) {
    for (const AddedToken* token : outer) {
      if (token->special) tokens.insert(token->text);
    }
  }
  return {tokens.begin(), tokens.end()};
}

TemplateProfile TemplateProbe::find_profile(const ControlTokens& controls,
                                            std::optional<std::int32_t> eos_id) {
  find_call_form();
  find_content_forms();
  find_reasoning_form();
  find_confused_roles();

  AnswerMarkers markers;
  markers.eos_id = eos_id;
  find_closing(controls, markers);
  const Trial prompt = require({kQuestion}, /*adds_prompt=*/true);
  const std::optional<Trial> bare = attempt({kQuestion}, form_);
  const bool has_prompt = !bare || bare->text != prompt.text;
  markers.after_user =
      find_header(require({kQuestion, kAnswer, kNextQuestion, kNextAnswer}), prompt, has_prompt);

  const std::string call = call_message();
  const std::optional<Trial> whole =
      attempt({kQuestion, call, kResult, kAnswer, kNextQuestion, kNextAnswer}, form_);
  const std::optional<Trial> tool_prompt = attempt({kQuestion, call, kResult}, form_, /*adds_prompt=*/true);
  markers.after_tool = markers.after_user;
  if (whole && tool_prompt) {
    const std::optional<Trial> tool_bare = attempt({kQuestion, call, kResult}, form_);
    markers.after_tool =
        find_header(*whole, *tool_prompt, !tool_bare || tool_bare->text != tool_prompt->text);
  }
  return {form_, markers};
}

void TemplateProbe::find_call_form() {
  using enum InputForm::NoContent;
  const std::string call = call_message();
  InputForm form = form_;
  for (const auto [no_content, arguments, shape] :
       std::views::cartesian_product(std::array{kEmpty, kNull, kAbsent},
                                     std::array{InputForm::Arguments::kObject, InputForm::Arguments::kText},
                                     std::array{InputForm::Shape::kNested, InputForm::Shape::kFlat})) {
    form.for_absent_content = form.for_empty_content = no_content;
    form.arguments = arguments;
    form.calls = shape;
    if (!works({kQuestion, call}, form)) continue;
    form_ = form;
    return refine_call_form();
  }
}

// The form works already. This finds where the record can be left as it is, so that the text is transformers'
// own.
void TemplateProbe::refine_call_form() {
  const std::string call = call_message();
  const std::string text = require({kQuestion, call}).text;
  const auto with = [&](auto member, auto value) {
    InputForm form = form_;
    form.*member = value;
    return form;
  };
  if (form_.calls == InputForm::Shape::kNested &&
      works({kQuestion, call}, with(&InputForm::calls, InputForm::Shape::kFlat)))
    form_.calls = InputForm::Shape::kAsGiven;
  if (form_.arguments == InputForm::Arguments::kObject) {
    const std::optional<Trial> trial =
        attempt({kQuestion, call}, with(&InputForm::arguments, InputForm::Arguments::kText));
    if (trial && trial->text == text) form_.arguments = InputForm::Arguments::kAsGiven;
  }
  if (works({kQuestion, call}, with(&InputForm::for_absent_content, InputForm::NoContent::kAbsent)))
    form_.for_absent_content = InputForm::NoContent::kAbsent;
  form_.takes_text_with_calls = works({kQuestion, call_message(R"("content": "Some text",)")}, form_);
}

void TemplateProbe::find_content_forms() {
  const std::string call = call_message();
  const auto find = [&](std::string_view role, std::string_view plain, const auto& works_with) {
    const InputForm::RoleIndex index = InputForm::index_of(role);
    InputForm form = form_;
    form.content[index].wraps_text ^= true;
    if (!plain.empty() && !works_with(plain, form_) && works_with(plain, form)) form_ = form;
    form = form_;
    form.content[index].takes_parts = true;
    if (works_with(message_with_parts(role), form)) form_ = form;
  };
  find("user", "", [&](std::string_view message, const InputForm& form) {
    return works({message, kAnswer, message, kNextAnswer}, form);
  });
  find("assistant", "", [&](std::string_view message, const InputForm& form) {
    return works({kQuestion, message, kNextQuestion, message}, form);
  });
  find("system", kSystem, [&](std::string_view message, const InputForm& form) {
    return works({message, kQuestion, kAnswer}, form);
  });
  find("tool", kResult, [&](std::string_view message, const InputForm& form) {
    return works({kQuestion, call, message, kAnswer}, form);
  });
  InputForm form = form_;
  form.takes_object_as_result = true;
  if (works({kQuestion, call, kObjectResult, kAnswer}, form)) form_ = form;
}

void TemplateProbe::find_reasoning_form() {
  // Cohere's templates write reasoning only before tool calls.
  const std::string reasoned_call = call_message(R"("reasoning_content": "A thought",)");
  const auto choose = [&](Messages messages, std::string_view key, bool as_part) {
    InputForm form = form_;
    form.other_reasoning_key = key;
    form.takes_reasoning_as_part = as_part;
    form.shows_reasoning = works(messages, form);
    if (form.shows_reasoning) form_ = form;
    return form.shows_reasoning;
  };
  const jinja::Template& parsed = renderer_.chat_template().parsed;
  for (const std::string_view message : {kReasonedAnswer, std::string_view(reasoned_call)}) {
    for (const std::string_view key : {"", "reasoning", "reasoning_text", "thinking_content", "think",
                                       "thought", "thoughts", "analysis", "rationale", "tool_plan"}) {
      if ((key.empty() || parsed.mentions(key)) && choose({kQuestion, message}, key, false)) return;
    }
    if (parsed.mentions("thinking") && choose({kQuestion, message}, "", true)) return;
  }
}

void TemplateProbe::find_confused_roles() {
  const auto are_same = [&](Messages one, Messages other) {
    const std::optional<Trial> first = attempt(one, form_);
    const std::optional<Trial> second = first ? attempt(other, form_) : std::nullopt;
    return second && first->text == second->text;
  };
  form_.confuses_first_system =
      are_same({kSystem, kQuestion, kNextAnswer}, {kAnswer, kQuestion, kNextAnswer});
  form_.confuses_later_system =
      are_same({kQuestion, kSystem, kNextQuestion}, {kQuestion, kAnswer, kNextQuestion});
  form_.confuses_tool = are_same({kQuestion, kResult, kNextQuestion}, {kQuestion, kAnswer, kNextQuestion});
}

void TemplateProbe::find_closing(const ControlTokens& controls, AnswerMarkers& markers) {
  const Trial trial = require({kQuestion, kAnswer});
  const Turn& turn = trial.turn_from_end(0);
  markers.closing = trial.between(turn.last, turn.end.value_or(trial.text.size()));
  // The stop token is EOS if the closing has it, or else the token that ends the closing, or else its first
  // token.
  for (std::string_view rest = markers.closing;;) {
    const ControlTokens::Match match = controls.find(rest);
    if (match.token == nullptr) return;
    rest.remove_prefix(match.at + match.token->text.size());
    const bool is_eos = match.token->id == markers.eos_id;
    if (markers.stop_token == nullptr || is_eos || strip(rest).empty()) markers.stop_token = match.token;
    if (is_eos) return;
  }
}

// `prompt` is a conversation that ends where an answer is due. `whole` goes on with that answer and one more
// exchange.
AnswerMarkers::Header TemplateProbe::find_header(const Trial& whole, const Trial& prompt,
                                                 bool has_prompt) const {
  const Turn& answer = whole.turn_from_end(2);
  const std::size_t gap = &answer == whole.turns.data() ? 0 : (&answer - 1)->last;
  const std::size_t begin = answer.begin.value_or(gap);
  const std::string_view written = trim_left(whole.between(begin, answer.first));

  const Turn& question = prompt.turns.back();
  std::string_view header = prompt.between(question.last, prompt.text.size());
  if (const std::string_view closing = whole.between(gap, begin); header.starts_with(closing)) {
    header.remove_prefix(closing.size());
  } else {
    header = prompt.between(question.end.value_or(question.last), prompt.text.size());
  }
  header = trim_left(header);
  const std::size_t usual_size = match_header(header, written);
  if (has_prompt && (usual_size > 0 || written.empty())) return {std::string(header), usual_size};
  // The template has no generation prompt that fits, so the header is all that it writes before an answer.
  const std::string_view all = written.substr(0, written.find_last_not_of(' ') + 1);
  return {std::string(all), all.size()};
}

}  // namespace dcp
